// What has changed between two runs, as after a driver's upgrade.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/report/summary.h"
#include "server/sink/archive.h"

namespace opjudge {

// Two findings are the same if their operator, dtype and cause are.
struct Difference {
  static absl::StatusOr<Difference> Between(Archive& archive, const Run& run, const Run& other);

  void WriteText(std::ostream& out) const;
  void WriteJson(std::ostream& out) const;

  Run run;
  Run other;
  // Findings of `run`, which `other` lacks or has.
  std::vector<FailureGroup> fresh;
  std::vector<FailureGroup> still;
  // Findings of `other` alone. One is gone only if `run` has judged that operator in that dtype.
  std::vector<FailureGroup> gone;
  std::vector<FailureGroup> untested;
  // Why either check is incomplete.
  std::vector<std::string> gaps;
};

}  // namespace opjudge
