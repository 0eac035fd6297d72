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
    for (CapturedCall& call : calls) entries_.push_back({call.sequence(), std::move(call)});
    end_ = entries_.back().sequence + 1;
  }
  changed_.notify_one();
  calls.clear();
}

void Backlog::Close(std::optional<v1::Account> account) {
  std::lock_guard lock(mutex_);
  closed_ = true;
  account_ = std::move(account);
  changed_.notify_one();
}

std::optional<v1::Account> Backlog::account() const {
  std::lock_guard lock(mutex_);
  return account_;
}

bool Backlog::closed() const {
  std::lock_guard lock(mutex_);
  return closed_;
}

uint64_t Backlog::end() const {
  std::lock_guard lock(mutex_);
  return end_;
}

void Backlog::MarkAwaited() {
  std::lock_guard lock(mutex_);
  awaited_end_ = end_;
}

uint64_t Backlog::awaited_end() const {
  std::lock_guard lock(mutex_);
  return awaited_end_;
}

std::vector<CapturedCall> Backlog::AwaitCalls(uint64_t& next, const std::stop_token& stop) {
  std::vector<CapturedCall> calls;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] {
    for (auto entry = Find(next); entry != entries_.end() && calls.size() < kMaxCallsAtOnce;
         ++entry) {
      calls.push_back(entry->call);
      next = entry->sequence + 1;
    }
    return !calls.empty() || (closed_ && entries_.empty());
  });
  if (stop.stop_requested()) calls.clear();
  return calls;
}

std::optional<CapturedCall> Backlog::Unanswered(uint64_t sequence) {
  std::lock_guard lock(mutex_);
  const Entry* entry = FindUnanswered(sequence);
  return entry != nullptr ? std::optional(entry->call) : std::nullopt;
}

Backlog::Entry* Backlog::FindUnanswered(uint64_t sequence) {
  const auto entry = Find(sequence);
  const bool waits =
      entry != entries_.end() && entry->sequence == sequence && entry->answer.verdict == nullptr;
  return waits ? &*entry : nullptr;
}

std::optional<CapturedCall> Backlog::Answer(ReceivedVerdict verdict) {
  const uint64_t sequence = verdict.verdict->origin().sequence();
  std::lock_guard lock(mutex_);
  Entry* entry = FindUnanswered(sequence);
  if (entry == nullptr) return std::nullopt;
  entry->answer = std::move(verdict);
  return entry->call;
}

std::vector<ReceivedVerdict> Backlog::TakeSettled() {
  std::vector<ReceivedVerdict> verdicts;
  std::lock_guard lock(mutex_);
  for (; !entries_.empty() && entries_.front().answer.verdict != nullptr; entries_.pop_front()) {
    verdicts.push_back(std::move(entries_.front().answer));
  }
  if (closed_ && entries_.empty()) changed_.notify_one();
  return verdicts;
}

void Backlog::ForgetAnswers() {
  std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) entry.answer = {};
}

std::vector<CapturedCall> Backlog::Oldest(uint64_t max_bytes) const {
  std::vector<CapturedCall> calls;
  uint64_t bytes = 0;
  std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    bytes += entry.call.message_bytes;
    for (const v1::Blob& blob : entry.call.call->blobs()) bytes += blob.size();
    if (!calls.empty() && bytes > max_bytes) break;
    calls.push_back(entry.call);
  }
  return calls;
}

void Backlog::DropOldest(size_t count) {
  std::lock_guard lock(mutex_);
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(count));
}

std::deque<Backlog::Entry>::iterator Backlog::Find(uint64_t sequence) {
  // Only a damaged recording has gaps, which call for a search.
  const uint64_t index = entries_.empty() ? 0 : sequence - entries_.front().sequence;
  if (index < entries_.size() && entries_[index].sequence == sequence) {
    return entries_.begin() + static_cast<ptrdiff_t>(index);
  }
  return std::ranges::lower_bound(entries_, sequence, {}, &Entry::sequence);
}

}  // namespace opjudge
