// Writes CSV as msprobe does: UTF-8 with a BOM, commas, CRLF, and quotes only where needed.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace opjudge::msprobe {

// It is open only while it is flushed, so a run may have thousands.
class CsvFile {
 public:
  // AlreadyExists if the name is taken. `header` is a whole row without its end.
  static absl::StatusOr<CsvFile> Create(const std::filesystem::path& path, std::string_view header);
  // Refuses a file that starts with anything but `header`.
  static absl::StatusOr<CsvFile> OpenToAppend(const std::filesystem::path& path,
                                              std::string_view header);

  // Each of these adds to the row. Text may hold any bytes, and never becomes a formula.
  void Text(std::string_view text);
  void Number(double value);
  void Blank(size_t cells = 1);
  void EndRow();

  size_t waiting_bytes() const { return waiting_.size(); }
  // Writes all the rows that wait, or none of them.
  absl::Status Flush();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit CsvFile(std::filesystem::path path) : path_(std::move(path)) {}

  void StartCell();

  std::filesystem::path path_;
  std::string waiting_;
  bool in_row_ = false;
};

// What `CsvFile::Text` was given for a name that reads as `cell`.
std::string_view WithoutFormulaGuard(std::string_view cell);

// A file with a row for each API, and one with a row for each output.
struct FilePair {
  struct Layout {
    std::string_view prefix;
    std::string_view result_header;
    std::string_view details_header;
  };

  // PREFIX_result_TIME SUFFIX.csv and its like, with the first time from `started` on that is free.
  static absl::StatusOr<FilePair> Create(const std::filesystem::path& folder, const Layout& layout,
                                         absl::Time started, std::string_view suffix = "");

  // The details go first, so that an API in the result file has all its rows.
  absl::Status Flush();
  absl::Status FlushIfFull();

  CsvFile result;
  CsvFile details;
};

}  // namespace opjudge::msprobe
