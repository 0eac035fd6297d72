#include "cli/configuration.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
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
  if (text.contains('\0')) Refuse(path, "is not UTF-8 text; save it as such");
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// The line without its comment, and with an x for each quoted text. A quote that is not closed
// stays.
std::string Outline(std::string_view line) {
  std::string outline;
  for (size_t i = 0; i < line.size() && line[i] != '#'; ++i) {
    const char first = line[i];
    if (first != '"' && first != '\'') {
      outline += first;
      continue;
    }
    for (++i; i < line.size() && line[i] != first; ++i) {
      if (first == '"' && line[i] == '\\') ++i;
    }
    outline += i < line.size() ? 'x' : first;
  }
  return outline;
}

bool IsWord(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  return !text.empty() && text.find_first_of(" \t,[]\"'") == text.npos;
}

// CLI11 would guess at a broken line, and let it swallow those after it. False if it sets nothing.
bool CheckLine(const std::string& path, int number, std::string_view line) {
  const std::string outline = Outline(line);
  if (absl::StripAsciiWhitespace(outline).empty()) return false;
  auto [name, value] = std::pair<std::string_view, std::string_view>(
      absl::StrSplit(outline, absl::MaxSplits('=', 1)));
  value = absl::StripAsciiWhitespace(value);
  const bool is_list = value.starts_with('[') && value.ends_with(']');
  const std::vector<std::string_view> words =
      is_list ? absl::StrSplit(value.substr(1, value.size() - 2), ',', absl::SkipWhitespace())
              : std::vector{value};
  if (IsWord(name) && std::ranges::all_of(words, IsWord)) return !words.empty();
  Refuse(path, "is not valid in line ", number,
         "; write NAME = VALUE or NAME = [VALUE, ...] on one line, with text in quotes and no "
         "section");
}

}  // namespace

void ApplyConfiguration(const std::string& path, CLI::App& command) {
  std::stringstream text;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(ReadText(path), '\n')) {
    if (CheckLine(path, ++number, line)) text << line << '\n';
  }
  std::set<CLI::Option*> from_file;
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
    const std::string name =
        absl::StrReplaceAll(absl::AsciiStrToLower(item.fullname()), {{"_", "-"}});
    CLI::Option* flag = command.get_option_no_throw("--" + name);
    if (flag == nullptr || name == "config" || name == "help") {
      Refuse(path, "has the unknown name '", item.fullname(),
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
