// msprobe's pair of files for a two-way check: accuracy_checking_result_* and _details_*.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "msprobe/csv/csv_file.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge::msprobe {

// A row of the details file. Without a dtype, `output` gives blank cells.
struct OutputResult {
  v1::Output output;
  v1::Status status = v1::STATUS_SKIP;
  std::string message;
};

struct ApiResult {
  // Such as "Functional.linear.0".
  std::string name;
  // Unspecified gives a blank cell.
  v1::Status forward = v1::STATUS_UNSPECIFIED;
  v1::Status backward = v1::STATUS_UNSPECIFIED;
  // Why a direction was skipped.
  std::string message;
  // Numbered by their places. With none at all, one row holds `forward` and `message`.
  std::vector<OutputResult> forward_outputs;
  std::vector<OutputResult> backward_outputs;
};

// For one thread at a time.
class Tables {
 public:
  // Makes `folder` if it is missing. No file is overwritten: if the names of `started` are taken,
  // those of a later second are used. `rank` becomes part of the names, as in the online mode.
  static absl::StatusOr<Tables> Create(const std::filesystem::path& folder, absl::Time started,
                                       std::optional<uint32_t> rank = std::nullopt);

  // Goes on with a result file and the details file beside it. `visit` gets each API that they
  // hold, without its outputs; after an error the files are as they were.
  static absl::StatusOr<Tables> Resume(const std::filesystem::path& result_file,
                                       absl::FunctionRef<absl::Status(const ApiResult&)> visit);

  // Rows are written once there are many, and by `Flush`.
  absl::Status Append(const ApiResult& api);

  // After it, a check that is killed can be resumed without losing an API. Call it at the end too.
  absl::Status Flush();

  const std::filesystem::path& result_path() const { return files_.result.path(); }
  const std::filesystem::path& details_path() const { return files_.details.path(); }

 private:
  explicit Tables(FilePair files) : files_(std::move(files)) {}

  FilePair files_;
};

}  // namespace opjudge::msprobe
