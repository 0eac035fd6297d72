// The tables of a run of dispatcher-level calls: one pair for each rank, with rows such as
// `Aten.mul.0`, as in msprobe's online mode.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "msprobe/csv/tables.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge::msprobe {

// One row for each of the verdict's outputs, or a single one if it has none.
std::vector<OutputResult> OutputResults(const v1::Verdict& verdict);

// Begins a row's message. The three-way comparison reads it, for the failures that no metric shows.
std::string CausePrefix(const v1::Verdict& verdict);

// For one thread at a time.
class RankTables {
 public:
  // A rank's files appear with its first verdict. Without `names_ranks`, which suits a single
  // rank, they have the names of an offline check's.
  RankTables(std::filesystem::path folder, absl::Time started, bool names_ranks = true);

  // Calls of one operator are numbered in the order in which a rank's verdicts are added.
  absl::Status Append(const v1::Verdict& verdict);
  absl::Status Flush();

  // By rank, each result file and then its details file.
  std::vector<std::filesystem::path> paths() const;

 private:
  struct Rank {
    Tables tables;
    absl::flat_hash_map<std::string, uint64_t> calls;
  };

  std::filesystem::path folder_;
  absl::Time started_;
  bool names_ranks_;
  std::map<uint32_t, Rank> ranks_;
};

}  // namespace opjudge::msprobe
