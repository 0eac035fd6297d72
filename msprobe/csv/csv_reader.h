// Reads CSV files as users have saved them, through Python's csv module.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace opjudge::msprobe {

struct CsvRow {
  char delimiter;
  // One for each of the columns that were asked for, without spaces around it.
  std::span<const std::string> cells;
};

// Visits the rows below the header, which is the first row that has `columns.front()`. An error
// gets the file and the line in front of its message.
absl::Status ReadCsv(const std::filesystem::path& path, std::span<const std::string_view> columns,
                     absl::FunctionRef<absl::Status(const CsvRow&)> visit);

}  // namespace opjudge::msprobe
