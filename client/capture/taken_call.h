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
#include "client/capture/session.h"
#include "client/capture/snapshot.h"
#include "client/capture/triage.h"

namespace opjudge {

// Whatever goes wrong, the call ends up either owed a verdict or in a tally, and nothing is thrown.
class TakenCall {
 public:
  // Copies the arguments. `line` must outlive this.
  TakenCall(Line& line, std::shared_ptr<const Operator> op, const Triage& triage,
            c10::ArrayRef<const c10::IValue> arguments, uint64_t signature,
            const Position& position);

  // Whether `NoteInner` wants to hear of the calls that this one makes.
  bool is_generic() const { return provider_ == Provider::kGeneric; }
  void NoteInner(Provider provider);

  // `stack` ends in the results.
  void Finish(c10::ArrayRef<c10::IValue> stack);

 private:
  void Attempt(const auto& work);

  Line& line_;
  const std::shared_ptr<const Operator> op_;
  const Provider provider_;
  const int exceptions_ = std::uncaught_exceptions();
  bool inner_on_device_ = false;
  bool inner_on_fallback_ = false;
  bool may_fill_host_later_ = false;
  std::unique_ptr<Snapshot> snapshot_;
  std::vector<c10::IValue> mutated_;
  // Arguments, by index, that are copied again to show that the call has left them alone.
  std::vector<std::pair<std::size_t, c10::IValue>> watched_;
  std::optional<GeneratorWatch> generators_;
};

}  // namespace opjudge
