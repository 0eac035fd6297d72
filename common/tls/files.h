// Reading and writing the small files of a certificate folder.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opjudge {

inline constexpr size_t kMaxTlsFileBytes = 16 << 20;

// NotFound if there is no such file; `cure` then says where to get it. Never waits for a pipe.
absl::StatusOr<std::string> ReadTlsFile(const std::filesystem::path& path, std::string_view cure);
// As above, but a file that is not there counts as empty.
absl::StatusOr<std::string> ReadTlsFileIfAny(const std::filesystem::path& path);
// Up to the end of the file. `path` is for the error.
absl::StatusOr<std::string> ReadDescriptor(int file, const std::filesystem::path& path,
                                           std::string_view cure);

struct NewFile {
  std::filesystem::path path;
  std::string_view text;
};

// The next two create folders if need be, and make a .key readable by its owner alone.

// Overwrites nothing, and writes all of the files or none.
absl::Status WriteNewFiles(const std::vector<NewFile>& files);
// A reader finds the old text or the new one, even after a crash.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view text);

absl::Status CannotWrite(const std::filesystem::path& path, int error);

}  // namespace opjudge
