#include "cli/configuration.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace opjudge {
namespace {

constexpr std::streamsize kMaxBytes = 1 << 20;

[[noreturn]] void Refuse(const std::string& path, const auto&... words) {
  throw CLI::ValidationError(absl::StrCat("the configuration ", path, " ", words...));
}

std::string ReadText(const std::string& path) {
  std::ifstream file(path);
  std::string bytes(kMaxBytes + 1, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  if (!file.is_open() || file.bad())
    Refuse(path, "cannot be read: ", std::strerror(errno), "; check --config");
  if (file.gcount() > kMaxBytes) Refuse(path, "is larger than 1 MiB; check --config");
  std::string_view text(bytes.data(), file.gcount());
  if (text.find('\0') != text.npos) Refuse(path, "is not UTF-8 text; save it as such");
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace

void ApplyConfiguration(const std::string& path, CLI::App& command) {
  std::istringstream text(ReadText(path));
  std::set<CLI::Option*> from_file;
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
    if (!item.parents.empty())
      Refuse(path, "has the section '", item.parents.front(), "'; write plain NAME = VALUE lines");
    const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(item.name), {{"_", "-"}});
    CLI::Option* flag = command.get_option_no_throw("--" + name);
    if (flag == nullptr || name == "config" || name == "help") {
      Refuse(path, "has the unknown name '", item.name,
             "'; write NAME = VALUE, with the names of `opjudge ", command.get_name(), " --help`");
    }
    if (flag->count() > 0 && !from_file.contains(flag)) continue;
    from_file.insert(flag);
    flag->add_result(item.inputs);
  }
  for (CLI::Option* flag : from_file) {
    try {
      flag->run_callback();
    } catch (const CLI::ParseError& error) {
      Refuse(path, "has a bad value: ", error.what());
    }
  }
}

}  // namespace opjudge
