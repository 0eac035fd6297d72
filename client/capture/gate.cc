#include "client/capture/gate.h"

#include <optional>
#include <utility>
#include <vector>

#include "client/capture/fork.h"
#include "client/capture/forward_log.h"

namespace opjudge {
namespace {

constinit std::atomic<uint64_t> openings = 0;

// A callback of its own for each scope, since one cannot be swapped for another in a single move.
// A range that has begun keeps the callbacks that it began with.
class Switch {
 public:
  bool on() const { return handle_ != at::INVALID_CALLBACK_HANDLE; }

  void Set(bool wanted, at::RecordScope scope, const Hook& hook) {
    if (wanted == on()) return;
    if (!wanted) return at::removeCallback(std::exchange(handle_, at::INVALID_CALLBACK_HANDLE));
    at::RecordFunctionCallback callback(hook.on_range);
    if (scope == at::RecordScope::FUNCTION) {
      callback = at::RecordFunctionCallback(hook.on_call, hook.on_return);
      callback.needsInputs(true).needsOutputs(true);
    }
    handle_ = at::addGlobalCallback(callback.scopes({scope}));
  }

 private:
  at::CallbackHandle handle_ = at::INVALID_CALLBACK_HANDLE;
};

struct Gate {
  using RankAndStep = std::pair<uint32_t, uint64_t>;

  RankAndStep Now() const { return {Rank(), captures.back()->session->steps().step()}; }

  void Update() {
    const bool capturing = !captures.empty();
    if (closed_at && (!capturing || *closed_at != Now())) closed_at.reset();
    const bool open = capturing && !closed_at;
    if (open && !calls.on()) {
      ++openings;
      ForwardLog::OfProcess().NoteGap();
    }
    const bool awaits_backward = capturing && captures.back()->session->steps().awaits_backward();
    ranges.Set(capturing, at::RecordScope::USER_SCOPE, hook);
    nodes.Set(open || awaits_backward, at::RecordScope::BACKWARD_FUNCTION, hook);
    calls.Set(open, at::RecordScope::FUNCTION, hook);
  }

  std::vector<std::shared_ptr<CaptureState>> captures;
  Hook hook{};
  std::optional<RankAndStep> closed_at;
  Switch ranges;
  Switch nodes;
  Switch calls;
};

// Needs LockAgainstFork.
Gate& GetGate() {
  static auto* const kGate = new Gate;
  return *kGate;
}

}  // namespace

void AddCapture(std::shared_ptr<CaptureState> state, const Hook& hook) {
  const auto lock = LockAgainstFork();
  Gate& gate = GetGate();
  gate.captures.push_back(std::move(state));
  gate.hook = hook;
  gate.closed_at.reset();
  gate.Update();
}

void RemoveCapture(const std::shared_ptr<CaptureState>& state) {
  const auto lock = LockAgainstFork();
  Gate& gate = GetGate();
  std::erase(gate.captures, state);
  gate.closed_at.reset();
  gate.Update();
}

std::shared_ptr<CaptureState> CurrentCapture() {
  const auto lock = LockAgainstFork();
  const auto& captures = GetGate().captures;
  return captures.empty() ? nullptr : captures.back();
}

void CloseGate(const CaptureState& state, const Position& position) {
  const auto lock = LockAgainstFork();
  Gate& gate = GetGate();
  const Gate::RankAndStep at(position.rank, position.step);
  if (gate.captures.empty() || gate.captures.back().get() != &state || at != gate.Now()) return;
  if (state.filter.Covers(position.rank, state.session->steps().oldest_step())) return;
  gate.closed_at = at;
  gate.Update();
}

void UpdateGate() {
  const auto lock = LockAgainstFork();
  GetGate().Update();
}

uint64_t GateOpenings() { return openings; }

}  // namespace opjudge
