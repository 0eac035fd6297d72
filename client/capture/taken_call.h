// A call that is to be judged, from its start to its end.
#pragma once

#include <ATen/core/ivalue.h>

#include <exception>
#include <memory>
#include <optional>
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
  void CountIfFixed(opjudge_v1_TallyKind outcome) const;

  // Before the call.
  void KeepOriginals(c10::ArrayRef<const c10::IValue> arguments);
  void OpenSnapshot(c10::ArrayRef<const c10::IValue> arguments);

  // After it.
  void ForEachOutput(c10::ArrayRef<c10::IValue> results, const auto& visit) const;
  void AwaitCopyToHost(c10::ArrayRef<c10::IValue> results) const;
  bool Overflows(c10::ArrayRef<c10::IValue> results) const;
  std::vector<at::Tensor> CopyOutputs(c10::ArrayRef<c10::IValue> results);
  void CopyInputsAgain();
  bool MayOverwrite(const std::vector<at::Tensor>& outputs) const;
  void Send(c10::ArrayRef<c10::IValue> results);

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
  bool is_non_blocking_ = false;
  // Its inputs are copied again, to show that it has left them alone.
  bool is_watched_ = false;
  // Empty if nothing looks at them after the call.
  std::vector<c10::IValue> arguments_;
  // While the snapshot waits for an overflow: the arguments as they were.
  std::vector<c10::IValue> originals_;
  std::unique_ptr<Snapshot> snapshot_;
  std::optional<GeneratorWatch> generators_;
  std::optional<SelfCheck> self_check_;
};

}  // namespace opjudge
