// Chooses the APIs of a dump that get a row, and among them those that are replayed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "msprobe/offline/dump.h"

namespace opjudge::msprobe {

struct Job {
  const DumpedApi* api;
  // Why it is not replayed, if it is not.
  std::string_view skip;
  bool incomplete = false;
};

struct Choice {
  std::vector<std::string> white_list;
  std::vector<std::string> black_list;
  bool drop_repeats = false;
};

// The jobs point into `dump`. Fails if a list names no API.
absl::StatusOr<std::vector<Job>> PlanJobs(const Dump& dump, const Choice& choice);

inline constexpr std::string_view kBrokenEntry = "its entry in the dump is truncated or malformed";

}  // namespace opjudge::msprobe
