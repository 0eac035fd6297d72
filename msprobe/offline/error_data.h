// `-save_error_data`: a reproducer for each failing API whose tensors the server has kept.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/offline/source.h"
#include "msprobe/offline/outcome.h"

namespace opjudge::msprobe {

class ErrorData {
 public:
  // Fails unless `place` is a folder that can be written to.
  static absl::StatusOr<ErrorData> In(const std::filesystem::path& place, absl::Time started);

  void Note(const Outcome& outcome);
  // Says what it has written.
  absl::Status Write(const Source& source) const;

 private:
  struct Failure {
    // Such as "Functional.gelu.0.forward".
    std::string name;
    std::string call;
  };

  explicit ErrorData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
  std::vector<Failure> failures_;
  uint64_t not_kept_ = 0;
};

}  // namespace opjudge::msprobe
