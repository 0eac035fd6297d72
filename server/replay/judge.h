// From a call on the wire to its verdict.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/standard.h"
#include "proto/opjudge/v1/call.upb.h"
#include "server/replay/verdict.h"

namespace opjudge {

struct Operator;
namespace bench {
class Registry;
}

// Replays change libtorch's default dtype, so a process may use only one thread for them: the one
// that creates the judge.
class Judge {
 public:
  // `threads` is how many the kernels may use.
  Judge(int threads, const bench::Registry& bench);
  ~Judge();

  // `memory` is where the blobs' offsets count from. What goes wrong becomes a skip. `standard` is
  // the run's, which the call may override.
  Verdict Decide(const opjudge_v1_Call& call, const std::byte* memory,
                 std::string_view standard = "calibrated");

 private:
  Verdict DecideOrThrow(const opjudge_v1_Call& call, const std::byte* memory, Standard standard);
  Operator* Find(std::string_view name);

  const bench::Registry& bench_;
  std::map<std::string, std::unique_ptr<Operator>, std::less<>> operators_;
};

}  // namespace opjudge
