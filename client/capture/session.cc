#include "client/capture/session.h"

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "client/capture/fork.h"

namespace opjudge {
namespace {

constinit std::atomic<int64_t> declared_rank = -1;

}  // namespace

Session::~Session() { ForgetInheritedOutbox(); }

std::shared_ptr<Outbox> Session::outbox() {
  const auto lock = LockAgainstFork();
  ForgetInheritedOutbox();
  if (outbox_ == nullptr) {
    outbox_ = std::make_shared<Outbox>(agent_, Outbox::Options{});
    outbox_generation_ = ForkGeneration();
  }
  return outbox_;
}

std::shared_ptr<Outbox> Session::outbox_if_connected() {
  const auto lock = LockAgainstFork();
  ForgetInheritedOutbox();
  return outbox_;
}

void Session::ForgetInheritedOutbox() {
  if (outbox_ == nullptr || outbox_generation_ == ForkGeneration()) return;
  // Leaked, since its destructor would shut the parent's channel down.
  [[maybe_unused]] const auto* inherited = new std::shared_ptr(std::move(outbox_));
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
