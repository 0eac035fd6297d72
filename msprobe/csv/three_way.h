// The three-way verdict on one output, from its rows in the device's and the peer's details.
#pragma once

#include <deque>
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

// What only the files as a whole can tell.
struct Provenance {
  // The device's is not from an msprobe that predates the benchmark's levels.
  bool has_levels;
  // Both are from checks that measure msprobe's metrics.
  bool measured;
};

Provenance FindProvenance(const std::deque<DetailsRow>& device, const std::deque<DetailsRow>& peer);

// `peer` is null if the peer's file has no such row.
RowVerdict JudgeRow(const DetailsRow& device, const DetailsRow* peer, Provenance provenance);

}  // namespace opjudge::msprobe
