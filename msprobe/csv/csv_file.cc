#include "msprobe/csv/csv_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/file_descriptor.h"
#include "common/text.h"
#include "common/write_all.h"
#include "msprobe/csv/columns.h"
#include "msprobe/csv/output_folder.h"

namespace opjudge::msprobe {
namespace {

constexpr std::string_view kBom = "\xEF\xBB\xBF";
constexpr int kDecimals = 14;
// Excel's cells hold 32,767 characters.
constexpr size_t kMaxCellBytes = 30000;
constexpr size_t kFlushBytes = 64 << 10;

absl::Status CannotWrite(const std::filesystem::path& path, int error) {
  return {error == EEXIST ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot write ", path.native(), ": ", std::strerror(error),
                       "; choose a folder with room that you may write to")};
}

bool StartsFormula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \"");
  return first != std::string_view::npos && std::string_view("=+-@").contains(text[first]);
}

// As most cells are.
bool IsPlain(std::string_view text) {
  return text.size() <= kMaxCellBytes && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '_';
         });
}

}  // namespace

absl::StatusOr<CsvFile> CsvFile::Create(const std::filesystem::path& path,
                                        std::string_view header) {
  if (!FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)).valid()) {
    return CannotWrite(path, errno);
  }
  CsvFile file(path);
  absl::StrAppend(&file.waiting_, kBom, header);
  file.EndRow();
  ABSL_RETURN_IF_ERROR(file.Flush());
  return file;
}

absl::StatusOr<CsvFile> CsvFile::OpenToAppend(const std::filesystem::path& path,
                                              std::string_view header) {
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    return absl::NotFoundError(absl::StrCat("cannot read ", path.native(), ": ",
                                            std::strerror(errno),
                                            "; resuming needs the result and the details file"));
  }
  std::string first;
  std::getline(in, first);
  std::erase(first, '"');
  if (absl::StripTrailingAsciiWhitespace(absl::StripPrefix(first, kBom)) != header) {
    return absl::InvalidArgumentError(absl::StrCat(
        path.native(),
        " does not start with msprobe's header in UTF-8 with commas, so new rows would not fit it; "
        "resume from the file as it was written, or start a new check"));
  }
  CsvFile file(path);
  in.clear();
  if (in.seekg(-1, std::ios::end).get() != '\n') file.EndRow();
  ABSL_RETURN_IF_ERROR(file.Flush());
  return file;
}

void CsvFile::StartCell() {
  if (std::exchange(in_row_, true)) waiting_ += ',';
}

void CsvFile::Text(std::string_view text) {
  StartCell();
  if (IsPlain(text)) {
    waiting_ += text;
    return;
  }
  const std::string line = Shorten(Printable(text), kMaxCellBytes);
  const bool quoted = line.find_first_of(",\"") != std::string::npos;
  if (quoted) waiting_ += '"';
  for (size_t i = 0; i < line.size(); ++i) {
    // Where decimals have commas, a spreadsheet starts a cell after each semicolon.
    const bool starts_cell = i == 0 || line[i - 1] == ';';
    if (starts_cell && StartsFormula(std::string_view(line).substr(i))) waiting_ += '\'';
    if (line[i] == '"') waiting_ += '"';
    waiting_ += line[i];
  }
  if (quoted) waiting_ += '"';
}

void CsvFile::Number(double value) {
  StartCell();
  if (std::isnan(value)) {
    waiting_ += "nan";
    return;
  }
  // Most metrics of a healthy output are one of these, and formatting is most of a report's time.
  if (value == 0 || value == 1) {
    waiting_.append(value == 0 ? "0." : "1.").append(kDecimals, '0');
    return;
  }
  std::array<char, DBL_MAX_10_EXP + kDecimals + 3> digits;
  const std::to_chars_result end =
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, kDecimals);
  waiting_.append(digits.data(), end.ptr);
}

void CsvFile::Blank(size_t cells) {
  for (size_t i = 0; i < cells; ++i) {
    StartCell();
    waiting_ += kBlank;
  }
}

void CsvFile::EndRow() {
  waiting_ += "\r\n";
  in_row_ = false;
}

absl::Status CsvFile::Flush() {
  if (waiting_.empty()) return absl::OkStatus();
  const FileDescriptor file(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file.valid()) return CannotWrite(path_, errno);
  const off_t end = lseek(file.get(), 0, SEEK_END);
  if (std::string_view rest = waiting_; !WriteAll(file.get(), rest)) {
    const int error = errno;
    // Half a row would keep the check from being resumed.
    return CannotWrite(path_, ftruncate(file.get(), end) == 0 ? error : errno);
  }
  waiting_.clear();
  return absl::OkStatus();
}

std::string_view WithoutFormulaGuard(std::string_view cell) {
  return cell.starts_with('\'') && StartsFormula(cell.substr(1)) ? cell.substr(1) : cell;
}

absl::StatusOr<FilePair> FilePair::Create(const std::filesystem::path& folder, const Layout& layout,
                                          absl::Time started, std::string_view suffix) {
  ABSL_RETURN_IF_ERROR(MakeOutputFolder(folder));
  for (;; started += absl::Seconds(1)) {
    const std::string stamp = TimeStamp(started);
    const auto create = [&](std::string_view kind, std::string_view header) {
      return CsvFile::Create(folder / absl::StrCat(layout.prefix, kind, stamp, suffix, ".csv"),
                             header);
    };
    absl::StatusOr<CsvFile> result = create("_result_", layout.result_header);
    if (absl::IsAlreadyExists(result.status())) continue;
    ABSL_RETURN_IF_ERROR(result.status());
    absl::StatusOr<CsvFile> details = create("_details_", layout.details_header);
    if (details.ok()) return FilePair{*std::move(result), *std::move(details)};
    std::error_code ignored;
    std::filesystem::remove(result->path(), ignored);
    if (!absl::IsAlreadyExists(details.status())) return details.status();
  }
}

absl::Status FilePair::Flush() {
  ABSL_RETURN_IF_ERROR(details.Flush());
  return result.Flush();
}

absl::Status FilePair::FlushIfFull() {
  return details.waiting_bytes() < kFlushBytes ? absl::OkStatus() : Flush();
}

}  // namespace opjudge::msprobe
