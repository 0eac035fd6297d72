// Writes CSV as msprobe does: UTF-8 with a BOM, commas, CRLF, and quotes only where needed.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/file_descriptor.h"

namespace opjudge::msprobe {

class CsvFile {
 public:
  // AlreadyExists if the name is taken. `header` is a whole row without its end.
  static absl::StatusOr<CsvFile> Create(const std::filesystem::path& path, std::string_view header);
  static absl::StatusOr<CsvFile> OpenToAppend(const std::filesystem::path& path);

  // Each of these adds a cell to the row. Text may hold any bytes, and never becomes a formula.
  void Text(std::string_view text);
  void Number(double value);
  void Blank(int cells = 1);
  void EndRow();

  // Whether enough rows wait to be worth a system call.
  bool WantsFlush() const;
  // Writes all the rows that wait, or none of them.
  absl::Status Flush();

  const std::filesystem::path& path() const { return path_; }

 private:
  CsvFile(std::filesystem::path path, FileDescriptor file);

  void StartCell();

  std::filesystem::path path_;
  FileDescriptor file_;
  std::string waiting_;
  bool in_row_ = false;
};

}  // namespace opjudge::msprobe
