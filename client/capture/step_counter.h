// Counts training steps by the optimizer's `step()`, or by the user's marks.
#pragma once

#include <atomic>
#include <cstdint>
#include <unordered_set>

namespace opjudge {

// Different optimizers that act on one backward pass share a step, even if they do so from inside
// it. Passes are autograd's rising numbers, and kNoPass outside one. Safe to call from many
// threads.
class StepCounter {
 public:
  static constexpr int kNoPass = -1;

  uint64_t step(int pass = kNoPass) const;

  // The step of a pass that an optimizer has interrupted, or else the current one.
  uint64_t oldest_step() const { return step(interrupted_pass_); }

  // Whether `OnBackward` must hear of the next pass. Only the first after an optimizer matters.
  bool awaits_backward() const { return marks_ == 0 && used_pass_ == latest_pass_; }

  // Ends a step. From the first mark on, only marks count.
  void Mark() { ++marks_; }

  // Returns whether the pass is new.
  bool OnBackward(int pass);
  // `optimizer` is null if it is not known.
  void OnOptimizerBegin(const void* optimizer);
  void OnOptimizerEnd(int pass);

 private:
  std::atomic<uint64_t> marks_ = 0;
  std::atomic<uint64_t> step_ = 0;
  std::atomic<int> latest_pass_ = kNoPass;
  std::atomic<int> used_pass_ = kNoPass;
  // The rest of this pass still belongs to the step that an optimizer has ended inside it.
  std::atomic<int> interrupted_pass_ = kNoPass;

  // LockAgainstFork guards these.
  std::unordered_set<const void*> optimizers_;  // of the latest step
  const void* sharing_ = nullptr;               // the one that has reopened it
};

}  // namespace opjudge
