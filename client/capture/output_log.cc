#include "client/capture/output_log.h"

#include <atomic>
#include <utility>

#include "client/capture/fork.h"

namespace opjudge {
namespace {

constinit std::atomic<std::vector<LoggedCall>*> calls = nullptr;

}  // namespace

void StartOutputLog() {
  static auto* const kCalls = new std::vector<LoggedCall>;
  calls = kCalls;
}

bool IsOutputLogOn() { return calls != nullptr; }

void LogCall(LoggedCall call) {
  const auto lock = LockAgainstFork();
  calls.load()->push_back(std::move(call));
}

std::vector<LoggedCall> TakeLoggedCalls() {
  if (!IsOutputLogOn()) return {};
  const auto lock = LockAgainstFork();
  return std::exchange(*calls.load(), {});
}

}  // namespace opjudge
