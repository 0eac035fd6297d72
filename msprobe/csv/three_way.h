// The three-way verdict on one output, from its rows in the device's and the peer's details.
#pragma once

#include <string>
#include <vector>

#include "msprobe/csv/details.h"
#include "proto/opjudge/v1/verdict.pb.h"
#include "server/standards/criterion.h"
#include "server/standards/rules.h"

namespace opjudge::msprobe {

struct RowVerdict {
  v1::Status status = v1::STATUS_SKIP;
  Method method = Method::kNone;
  std::vector<RuleCheck> checks;
  // What the checks do not say.
  std::string message;
  // It was skipped for what the files lack, and not for what the output is.
  bool incomplete = false;
};

// Whether only an msprobe from before the benchmark's levels can have written the row.
bool PredatesLevels(const DetailsRow& row);

// `peer` is null if the peer's file has no such row.
RowVerdict JudgeRow(const DetailsRow& device, const DetailsRow* peer, bool with_levels);

}  // namespace opjudge::msprobe
