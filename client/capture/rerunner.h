// Runs a call again on copies of its arguments, and leaves no trace of that.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <vector>

#include "client/capture/operators.h"
#include "client/capture/snapshot.h"

namespace opjudge {

// What stands in the way of a rerun is thrown, in words for the user.
class Rerunner {
 public:
  using Arguments = std::vector<c10::IValue>;
  using Change = c10::function_ref<at::Tensor(const at::Tensor&)>;

  // Before the call. `op` must outlive this.
  Rerunner(const Operator& op, c10::ArrayRef<const c10::IValue> arguments, c10::Device device);

  // For each call that goes to a kernel, since those inside a checked call may rule a rerun out.
  static void NoteCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments);

  // After the call. `Restore` must follow, even if this or a run has thrown.
  void Begin(const std::vector<at::Tensor>& outputs);
  // The arguments as they were before the call, with what `change` gives in place of each tensor.
  Arguments Changed(Change change) const;
  void Run(Arguments arguments);
  // Leaves the generators and the outputs as the call itself did.
  void Restore();

  const std::vector<at::Tensor>& inputs() const { return inputs_; }
  // Whether the call has drawn random numbers.
  bool draws() const { return draws_; }
  const std::vector<Snapshot::Rerun>& reruns() const { return reruns_; }

 private:
  const Operator& op_;
  const uint64_t earlier_collectives_;
  const uint64_t earlier_draws_;
  Arguments arguments_;
  std::vector<at::Tensor> inputs_;
  std::vector<at::Generator> generators_;
  std::vector<at::Tensor> states_before_;
  std::vector<at::Tensor> states_after_;
  bool draws_ = false;
  std::vector<at::Tensor> outputs_;
  std::vector<at::Tensor> saved_outputs_;
  bool overwrites_outputs_ = false;
  std::vector<Snapshot::Rerun> reruns_;
};

}  // namespace opjudge
