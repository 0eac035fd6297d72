#include "msprobe/csv/csv_reader.h"

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "cli/installation.h"
#include "cli/shell.h"
#include "server/report/text.h"

namespace opjudge::msprobe {

// read_csv.py describes what it sends.
absl::Status ReadCsv(const std::filesystem::path& path, std::span<const std::string_view> columns,
                     absl::FunctionRef<absl::Status(const CsvRow&)> visit) {
  std::vector<std::string> words = {"exec", "python3", "-IS", AssetFolder() / "read_csv.py", path};
  words.insert(words.end(), columns.begin(), columns.end());
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(
      popen((ShellCommand(words) + " 2>/dev/null").c_str(), "re"), pclose);

  char* buffer = nullptr;
  size_t capacity = 0;
  const absl::Cleanup release = [&] { std::free(buffer); };
  const auto read = [&](std::string& field) {
    const ssize_t size = pipe ? getdelim(&buffer, &capacity, '\0', pipe.get()) : 0;
    if (size <= 0 || buffer[size - 1] != '\0') return false;
    field.assign(buffer, size - 1);
    return true;
  };
  const auto refuse = [&](std::string_view where, std::string_view problem) {
    return absl::InvalidArgumentError(Printable(absl::StrCat(path.native(), where, ": ", problem)));
  };

  std::vector<std::string> cells(columns.size());
  CsvRow row{.line = 0, .delimiter = ',', .cells = cells};
  for (std::string tag, text; read(tag);) {
    if (tag == "end") return absl::OkStatus();
    if (!absl::SimpleAtoi(tag, &row.line)) {
      if (!read(text)) break;
      if (tag == "error") return refuse("", text);
      row.delimiter = text[0];
      continue;
    }
    bool whole = true;
    for (std::string& cell : cells) {
      whole = whole && read(cell);
      absl::StripAsciiWhitespace(&cell);
    }
    if (!whole) break;
    if (const absl::Status status = visit(row); !status.ok()) {
      return refuse(absl::StrCat(": line ", row.line), status.message());
    }
  }
  return refuse("", "Python, which reads CSV files, did not run to the end; put python3 on PATH");
}

}  // namespace opjudge::msprobe
