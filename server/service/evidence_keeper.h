// Decides which failing calls of one stream leave their tensors behind, and stores those.
#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/sink/sink.h"

namespace opjudge {

// Evidence is an extra: whatever goes wrong with it costs no verdict. Safe to call from many
// threads.
class EvidenceKeeper {
 public:
  EvidenceKeeper(Sink& sink, Sink::ClientKey client, uint64_t max_run_bytes)
      : sink_(sink), client_(client), max_run_bytes_(max_run_bytes) {}

  // How much the evidence of this failure may take; 0 if none is wanted. Marks the verdict if it is
  // there already.
  uint64_t RoomFor(const v1::Call& call, v1::Verdict& verdict);

  // Marks the verdict if that succeeds.
  void Keep(const Sink::Exhibit& exhibit, v1::Verdict& verdict);

 private:
  // Whether the finding is worth another look at the sink and another replay.
  bool TakeTry(const v1::Verdict& verdict);

  Sink& sink_;
  const Sink::ClientKey client_;
  const uint64_t max_run_bytes_;
  std::mutex mutex_;  // guards `tried_`
  // For each finding, the sequence numbers of the earliest calls that were tried.
  absl::flat_hash_map<std::string, std::set<uint64_t>> tried_;
};

}  // namespace opjudge
