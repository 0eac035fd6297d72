#include "msprobe/csv/csv_reader.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "common/file_descriptor.h"

namespace opjudge::msprobe {

namespace {

// A run of read_csv.py, which describes the fields that it sends.
class Script {
 public:
  Script(const std::string& python, const std::filesystem::path& path,
         std::span<const std::string_view> columns) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    fields_ = fdopen(ends[0], "r");
    const FileDescriptor output(ends[1]);

    std::vector<std::string> words = {python, "-IS", AssetFolder() / "read_csv.py", path};
    words.insert(words.end(), columns.begin(), columns.end());
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    // It would complain of a reader that stops early.
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ) != 0)
      pid_ = 0;
    posix_spawn_file_actions_destroy(&actions);
  }
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;

  ~Script() {
    if (fields_ != nullptr) std::fclose(fields_);
    if (pid_ != 0) waitpid(pid_, nullptr, 0);
    std::free(buffer_);
  }

  // False once it has ended, or if it never started.
  bool Read(std::string& field) {
    const ssize_t size = fields_ != nullptr ? getdelim(&buffer_, &capacity_, '\0', fields_) : 0;
    if (size <= 0 || buffer_[size - 1] != '\0') return false;
    field.assign(buffer_, size - 1);
    return true;
  }

 private:
  pid_t pid_ = 0;
  FILE* fields_ = nullptr;
  char* buffer_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace

absl::Status ReadCsv(const std::filesystem::path& path, std::span<const std::string_view> columns,
                     absl::FunctionRef<absl::Status(const CsvRow&)> visit) {
  const absl::StatusOr<std::string> python = FindPython();
  if (!python.ok()) return python.status();
  Script script(*python, path, columns);
  const auto refuse = [&](std::string_view where, std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat(path.native(), where, ": ", problem));
  };

  std::vector<std::string> cells(columns.size());
  CsvRow row{.delimiter = ',', .cells = cells};
  for (std::string tag, text; script.Read(tag);) {
    if (tag == "end") return absl::OkStatus();
    if (tag == "error" || tag == "delimiter") {
      if (!script.Read(text)) break;
      if (tag == "error") return refuse("", text);
      row.delimiter = text[0];
      continue;
    }
    bool whole = true;
    for (std::string& cell : cells) {
      whole = whole && script.Read(cell);
      absl::StripAsciiWhitespace(&cell);
    }
    if (!whole) break;
    if (const absl::Status status = visit(row); !status.ok()) {
      return refuse(": line " + tag, status.message());
    }
  }
  return refuse("", "Python, which reads CSV files, did not run to the end; put python3 on PATH");
}

}  // namespace opjudge::msprobe
