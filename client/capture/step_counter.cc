#include "client/capture/step_counter.h"

#include "client/capture/fork.h"

namespace opjudge {

uint64_t StepCounter::step(int pass) const {
  if (marks_ > 0) return marks_;
  return step_ - (pass != kNoPass && pass == interrupted_pass_ ? 1 : 0);
}

bool StepCounter::OnBackward(int pass) {
  if (pass <= latest_pass_) return false;
  const auto lock = LockAgainstFork();
  latest_pass_ = pass;
  if (sharing_ == nullptr) return true;
  // A closure's backward pass shows only now that this optimizer takes a step of its own.
  ++step_;
  optimizers_ = {sharing_};
  sharing_ = nullptr;
  return true;
}

void StepCounter::OnOptimizerBegin(const void* optimizer) {
  const auto lock = LockAgainstFork();
  interrupted_pass_ = kNoPass;
  if (optimizer != nullptr && used_pass_ != kNoPass && used_pass_ == latest_pass_ &&
      !optimizers_.contains(optimizer)) {
    --step_;
    sharing_ = optimizer;
  } else {
    optimizers_.clear();
  }
  optimizers_.insert(optimizer);
}

void StepCounter::OnOptimizerEnd(int pass) {
  const auto lock = LockAgainstFork();
  ++step_;
  used_pass_ = latest_pass_.load();
  interrupted_pass_ = pass;
  sharing_ = nullptr;
}

}  // namespace opjudge
