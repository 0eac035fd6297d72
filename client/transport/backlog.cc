#include "client/transport/backlog.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace opjudge {
namespace {

constexpr size_t kMaxCallsAtOnce = 512;

}  // namespace

void Backlog::Append(std::vector<CapturedCall>& calls) {
  if (calls.empty()) return;
  {
    std::lock_guard lock(mutex_);
    for (CapturedCall& call : calls) entries_.push_back({.call = std::move(call)});
  }
  changed_.notify_one();
  calls.clear();
}

void Backlog::Close(v1::Account account) {
  std::lock_guard lock(mutex_);
  account_ = std::move(account);
  changed_.notify_one();
}

std::optional<v1::Account> Backlog::account() const {
  std::lock_guard lock(mutex_);
  return account_;
}

std::vector<CapturedCall> Backlog::AwaitCalls(uint64_t& next, const std::stop_token& stop) {
  std::vector<CapturedCall> calls;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] {
    next = std::max(next, first_);
    for (; next < first_ + entries_.size() && calls.size() < kMaxCallsAtOnce; ++next) {
      const Entry& entry = entries_[next - first_];
      if (entry.answer.verdict == nullptr) calls.push_back(entry.call);
    }
    return !calls.empty() || (account_ && entries_.empty());
  });
  if (stop.stop_requested()) calls.clear();
  return calls;
}

std::optional<CapturedCall> Backlog::Answer(ReceivedVerdict verdict) {
  const uint64_t sequence = verdict.verdict->origin().sequence();
  std::lock_guard lock(mutex_);
  if (sequence < first_ || sequence - first_ >= entries_.size()) return std::nullopt;
  Entry& entry = entries_[sequence - first_];
  if (entry.answer.verdict != nullptr) return std::nullopt;
  entry.answer = std::move(verdict);
  return std::move(entry.call);
}

std::vector<ReceivedVerdict> Backlog::TakeSettled() {
  std::vector<ReceivedVerdict> verdicts;
  std::lock_guard lock(mutex_);
  for (; !entries_.empty() && entries_.front().answer.verdict != nullptr; ++first_) {
    verdicts.push_back(std::move(entries_.front().answer));
    entries_.pop_front();
  }
  if (account_ && entries_.empty()) changed_.notify_one();
  return verdicts;
}

}  // namespace opjudge
