// From a call on the wire to its verdict.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "proto/opjudge/v1/local.upb.h"
#include "server/replay/operator_cache.h"
#include "server/replay/verdict.h"

namespace opjudge {

class Gpu;

// Replays change libtorch's default dtype, so a process may use only one thread for them: the one
// that creates the judge.
class Judge {
 public:
  // `threads` is how many the kernels may use.
  Judge(int threads, const bench::Registry& bench);

  // `memory` is where the blobs' offsets count from. What goes wrong becomes a skip. `standard` is
  // the run's, which the call may override. `gpu` gets the first try, and may throw GpuFault.
  Verdict Decide(const opjudge_v1_Call& call, const std::byte* memory,
                 std::string_view standard = "calibrated", Gpu* gpu = nullptr);

  // For a call that has failed: as `WriteEvidence` of evidence.h.
  std::vector<at::Tensor> Explain(const opjudge_v1_Call& call, const std::byte* memory,
                                  uint64_t max_bytes, opjudge_v1_WorkResponse* response,
                                  upb_Arena* arena);

  // For a call that will soon be decided with these arguments.
  void Prefetch(const opjudge_v1_Call& call, const std::byte* memory, std::string_view standard,
                Gpu& gpu);

 private:
  OperatorCache operators_;
};

}  // namespace opjudge
