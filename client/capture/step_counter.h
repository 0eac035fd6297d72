// Counts training steps by the optimizer's `step()`, or by the user's marks.
#pragma once

#include <atomic>
#include <cstdint>

namespace opjudge {

// Several optimizers that act on one backward pass share a step.
class StepCounter {
 public:
  uint64_t step() const { return marks_ > 0 ? marks_ : step_; }

  // Ends a step. From the first mark on, only marks count.
  void Mark() { ++marks_; }

  void OnBackward() {
    // A closure's backward pass shows only now that this optimizer takes a step of its own.
    if (state_ == State::kSharing) ++step_;
    if (state_ == State::kSharing || state_ == State::kStepping) {
      state_ = State::kClosure;
    } else if (state_ != State::kClosure) {
      state_ = State::kFreshGradients;
    }
  }

  void OnOptimizerBegin() {
    if (state_ == State::kUsedGradients) {
      --step_;
      state_ = State::kSharing;
    } else {
      state_ = state_ == State::kFreshGradients ? State::kStepping : State::kClosure;
    }
  }

  void OnOptimizerEnd() {
    ++step_;
    state_ = state_ == State::kClosure ? State::kNoGradients : State::kUsedGradients;
  }

 private:
  enum class State : std::uint8_t {
    // Outside an optimizer.
    kNoGradients,
    kFreshGradients,
    kUsedGradients,
    // Inside one: the first on fresh gradients, a further one, or one that brings its own.
    kStepping,
    kSharing,
    kClosure,
  };

  std::atomic<uint64_t> marks_ = 0;
  std::atomic<uint64_t> step_ = 0;
  std::atomic<State> state_ = State::kNoGradients;
};

}  // namespace opjudge
