// A call that is to be judged, from its start to its end.
#pragma once

#include <ATen/core/ivalue.h>

#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/capture/draws.h"
#include "client/capture/operators.h"
#include "client/capture/self_check.h"
#include "client/capture/session.h"
#include "client/capture/snapshot.h"
#include "client/capture/triage.h"

namespace opjudge {

// Whatever goes wrong, the call ends up either owed a verdict or in a tally, and nothing is thrown.
class TakenCall {
 public:
  struct Treatment {
    uint64_t signature = 0;
    // It is sent only if it makes NaN or infinity.
    bool overflow_only = false;
    // Its outputs are to be replaced by the reference.
    bool fixes = false;
    opjudge_v1_SelfCheckMode self_check = opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED;
  };

  // Copies the arguments. `line` must outlive this, and so must `locator`, which may be null.
  TakenCall(Line& line, Locator* locator, std::shared_ptr<const Operator> op, const Triage& triage,
            c10::ArrayRef<const c10::IValue> arguments, const Treatment& treatment,
            const Position& position);

  // Whether `NoteInner` wants to hear of the calls that this one makes.
  bool is_generic() const { return provider_ == Provider::kGeneric; }
  void NoteInner(Provider provider);

  // `stack` ends in the results.
  void Finish(c10::ArrayRef<c10::IValue> stack);

 private:
  void Attempt(const auto& work);
  void OpenSnapshot(c10::ArrayRef<const c10::IValue> arguments);
  void Watch(c10::ArrayRef<const c10::IValue> arguments);
  void KeepForLater(c10::ArrayRef<const c10::IValue> arguments);
  bool Overflows(c10::ArrayRef<c10::IValue> results) const;
  // Returns the outputs that the snapshot has room for a substitute of.
  std::vector<at::Tensor> CloseSnapshot(c10::ArrayRef<c10::IValue> results);

  Line& line_;
  const std::shared_ptr<const Operator> op_;
  const Triage triage_;
  const Treatment treatment_;
  const Position position_;
  const Provider provider_;
  const int exceptions_ = std::uncaught_exceptions();
  bool is_lost_ = false;
  bool inner_on_device_ = false;
  bool inner_on_fallback_ = false;
  bool may_fill_host_later_ = false;
  std::unique_ptr<Snapshot> snapshot_;
  // While the snapshot waits for an overflow: the arguments as they were.
  std::vector<c10::IValue> kept_;
  // Of a call that is to be fixed.
  std::vector<at::Tensor> inputs_;
  std::vector<c10::IValue> mutated_;
  // Arguments, by index, that are copied again to show that the call has left them alone.
  std::vector<std::pair<std::size_t, c10::IValue>> watched_;
  std::optional<GeneratorWatch> generators_;
  std::optional<SelfCheck> self_check_;
};

}  // namespace opjudge
