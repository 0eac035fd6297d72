#include "cli/offline/out_file.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge {
namespace {

absl::Status CannotWrite(const std::filesystem::path& path, int error) {
  return absl::UnavailableError(absl::StrCat("cannot write ", path.native(), ": ",
                                             std::strerror(error), "; choose another --out"));
}

}  // namespace

absl::Status MakeOutFolder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? CannotWrite(path, error.value()) : absl::OkStatus();
}

absl::Status WriteOutFile(const std::filesystem::path& path,
                          absl::FunctionRef<absl::Status(std::ostream&)> write) {
  std::ofstream file(path);
  if (!file) return CannotWrite(path, errno);
  ABSL_RETURN_IF_ERROR(write(file));
  file.close();
  return file ? absl::OkStatus() : CannotWrite(path, errno);
}

}  // namespace opjudge
