#include "msprobe/csv/output_folder.h"

#include <system_error>

#include "absl/strings/str_cat.h"

namespace opjudge::msprobe {

absl::Status MakeOutputFolder(const std::filesystem::path& folder) {
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (!error) return absl::OkStatus();
  if (error == std::errc::file_exists) error = std::make_error_code(std::errc::not_a_directory);
  return absl::UnavailableError(absl::StrCat("cannot write to ", folder.native(), ": ",
                                             error.message(),
                                             "; choose a folder that you may write to"));
}

std::string TimeStamp(absl::Time time) {
  return absl::FormatTime("%Y%m%d%H%M%S", time, absl::LocalTimeZone());
}

}  // namespace opjudge::msprobe
