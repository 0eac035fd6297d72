// What has come of replaying one API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge::msprobe {

// Where among the verdicts an output or a gradient of the API is.
struct OutputSource {
  size_t call = 0;
  // It is that call's output of this size, after `twins` others of this size.
  int64_t elements = 0;
  int twins = 0;
  // As the API has returned it.
  std::vector<int64_t> shape;
};

// The forward or the backward.
struct Direction {
  // Why it did not run to its end.
  std::string skip;
  // Whether that leaves the check incomplete.
  bool incomplete = false;
  // Empty for one without values, such as None.
  std::vector<std::optional<OutputSource>> outputs;
  // One for each dispatcher call.
  std::vector<v1::Verdict> verdicts;
};

struct Outcome {
  std::string name;
  std::string client;
  Direction forward;
  Direction backward;
};

}  // namespace opjudge::msprobe
