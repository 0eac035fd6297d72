// `--fix`: the one way in which capture changes the run.
#pragma once

#include <ATen/SavedTensorHooks.h>
#include <ATen/core/Tensor.h>

#include <vector>

#include "client/capture/session.h"
#include "client/capture/snapshot.h"

namespace opjudge {

// While one lives, autograd saves this thread's tensors as they are. The program's hooks would pack
// a result before it is replaced, and checkpointing's would end the call right there.
class SavingInPlace {
 public:
  SavingInPlace() = default;
  SavingInPlace(const SavingInPlace&) = delete;
  SavingInPlace& operator=(const SavingInPlace&) = delete;
  ~SavingInPlace() { at::SavedTensorDefaultHooks::set_tracing(was_tracing_); }

 private:
  // No hook runs under tracing.
  const bool was_tracing_ = at::SavedTensorDefaultHooks::set_tracing(true);
};

// Sends the sealed snapshot, which has asked for a substitute of `outputs` if there are any, waits
// for the answer, and overwrites them with it. Returns the tally for what came of that, and throws
// nothing.
opjudge_v1_TallyKind Substitute(Line& line, Snapshot& snapshot,
                                const std::vector<at::Tensor>& outputs);

}  // namespace opjudge
