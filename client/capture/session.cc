#include "client/capture/session.h"

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <utility>

#include "client/capture/fork.h"

namespace opjudge {
namespace {

constinit std::atomic<int64_t> declared_rank = -1;

}  // namespace

Session::~Session() { ForgetInheritedLine(); }

Line& Session::line() {
  const auto lock = LockAgainstFork();
  ForgetInheritedLine();
  if (line_ == nullptr && failure_ == nullptr) {
    line_generation_ = ForkGeneration();
    try {
      line_ = std::make_unique<Line>(agent_);
    } catch (const std::system_error&) {
      failure_ = std::current_exception();
    }
  }
  if (failure_ != nullptr) std::rethrow_exception(failure_);
  return *line_;
}

void Session::RethrowFailureToConnect() {
  const auto lock = LockAgainstFork();
  ForgetInheritedLine();
  if (failure_ != nullptr) std::rethrow_exception(failure_);
}

Line* Session::line_if_connected() {
  const auto lock = LockAgainstFork();
  ForgetInheritedLine();
  return line_.get();
}

void Session::AwaitVerdicts(const std::function<void()>& meanwhile) {
  constexpr std::chrono::milliseconds kInterval{100};
  RethrowFailureToConnect();
  Line* line = line_if_connected();
  if (line == nullptr) return;
  line->courier.Drain();
  const uint64_t calls = line->outbox.Flush();
  while (!line->outbox.Await(calls, kInterval)) meanwhile();
}

void Session::Drain() {
  if (Line* line = line_if_connected()) line->courier.Drain();
}

void Session::End() {
  Drain();
  if (Line* line = line_if_connected()) line->outbox.ledger().MarkOrderlyEnd();
}

Filter& Session::FilterFor(const std::string& selection) {
  const auto lock = LockAgainstFork();
  return filters_.try_emplace(selection, Selection::Parse(selection)).first->second;
}

void Session::ForgetInheritedLine() {
  if (line_generation_ == ForkGeneration()) return;
  failure_ = nullptr;
  // Leaked, since its destructor would shut the parent's channel down.
  [[maybe_unused]] const Line* inherited = line_.release();
}

uint32_t Rank() {
  if (const int64_t rank = declared_rank; rank >= 0) return rank;
  // Read each time: a spawned process often sets it after it has imported PyTorch.
  uint32_t rank = 0;
  if (const char* variable = std::getenv("RANK")) {
    const std::string_view text(variable);
    std::from_chars(text.begin(), text.end(), rank);
  }
  return rank;
}

void SetRank(uint32_t rank) { declared_rank = rank; }

}  // namespace opjudge
