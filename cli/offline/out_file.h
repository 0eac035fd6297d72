// Writes to where --out says.
#pragma once

#include <filesystem>
#include <ostream>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace opjudge {

absl::Status MakeOutFolder(const std::filesystem::path& path);
absl::Status WriteOutFile(const std::filesystem::path& path,
                          absl::FunctionRef<absl::Status(std::ostream&)> write);

}  // namespace opjudge
