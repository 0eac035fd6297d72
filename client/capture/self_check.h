// Runs a call again, as SelfCheckMode of call.proto describes, and leaves no trace of that.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

#include "client/capture/operators.h"
#include "client/capture/site.h"
#include "client/capture/snapshot.h"

namespace opjudge {

class SelfCheck {
 public:
  // Before the call. `op` must outlive this, and so must `locator`, which may be null.
  SelfCheck(opjudge_v1_SelfCheckMode mode, const Operator& op,
            c10::ArrayRef<const c10::IValue> arguments, c10::Device device, Locator* locator);

  // After the call. Adds the reruns to its snapshot, or else the reason why there are none.
  void Finish(Snapshot& snapshot, const std::vector<at::Tensor>& outputs);

  // For each call that goes to a kernel, since those inside a checked call may rule a rerun out.
  static void NoteCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments);

 private:
  using Arguments = std::vector<c10::IValue>;
  using Change = c10::function_ref<at::Tensor(const at::Tensor&)>;

  // Each throws the reason why it cannot.
  void RunAll(opjudge_v1_SelfCheck* message);
  void RunPrecisely(opjudge_v1_SelfCheck* message);
  void RunNudged(opjudge_v1_SelfCheck* message);
  void RunSwapped(opjudge_v1_SelfCheck* message);
  void Run(Arguments arguments);

  Arguments Changed(Change change) const;
  const at::Tensor& FirstFloat() const;
  std::string Explain(const std::exception& error) const;

  const opjudge_v1_SelfCheckMode mode_;
  const Operator& op_;
  const c10::Device device_;
  Locator* const locator_;
  const uint64_t earlier_collectives_;
  const uint64_t earlier_draws_;
  Arguments arguments_;
  std::vector<at::Tensor> inputs_;
  std::string obstacle_;
  std::vector<at::Generator> generators_;
  std::vector<at::Tensor> states_before_;
  bool draws_ = false;
  std::vector<at::Tensor> outputs_;
  bool overwrites_outputs_ = false;
  std::vector<Snapshot::Rerun> reruns_;
};

}  // namespace opjudge
