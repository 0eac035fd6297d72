// Chooses how one call is judged: by its reference, or else by the client's reruns.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "common/standard.h"
#include "server/replay/gpu.h"
#include "server/replay/invocation.h"
#include "server/replay/operator_cache.h"
#include "server/replay/verdict.h"

namespace opjudge {

class Hearing {
 public:
  // `explains` is as in Invocation. The others must outlive this object.
  Hearing(OperatorCache& operators, const opjudge_v1_Call& wire, const std::byte* memory,
          bool explains)
      : operators_(operators), wire_(wire), memory_(memory), explains_(explains) {}

  // What goes wrong becomes a skip. `gpu`, unless null, gets the first try, and may throw GpuFault.
  Verdict Decide(Standard standard, Gpu* gpu);

  // After that: null if the call could not be bound to an operator.
  const Invocation* call() const { return call_ ? &*call_ : nullptr; }
  // For a call that was judged: what was taken for the right answer, if anything.
  std::optional<Outcome> Reference() const;

 private:
  void Bind(const Operator& op);
  Verdict ByReference(Standard standard, Gpu* gpu);

  OperatorCache& operators_;
  const opjudge_v1_Call& wire_;
  const std::byte* const memory_;
  const bool explains_;
  std::shared_ptr<const Operator> stand_in_;
  std::optional<Invocation> call_;
  bool self_checked_ = false;
};

}  // namespace opjudge
