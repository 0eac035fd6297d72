#include "server/service/budget.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/service/host_limits.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

constexpr std::chrono::milliseconds kPoll{100};
constexpr std::chrono::minutes kLogInterval{1};
// An upload that gains less than this within the patience has stalled.
constexpr uint64_t kProgressBytes = uint64_t{1} << 20;

// An eighth is left for others, whatever one owner does. The largest call fits in the rest, beside
// the spare pages of the largest window.
uint64_t OwnerLimit(uint64_t memory) { return memory - memory / 8; }
uint64_t CallLimit(uint64_t memory) { return memory / 4 * 3; }
uint64_t WindowLimit(uint64_t memory) { return memory / 10; }

bool IsTimeToLog(std::chrono::steady_clock::time_point& next) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next) return false;
  next = now + kLogInterval;
  return true;
}

}  // namespace

Budget::Budget(const BlobLimits& limits)
    : limits_(limits), patience_(absl::ToChronoNanoseconds(limits.patience)) {
  if (limits_.memory_bytes == 0) limits_.memory_bytes = AvailableMemory() / 3 * 2;
}

absl::StatusOr<std::unique_ptr<Budget::Lease>> Budget::Admit(const std::string& owner) {
  std::lock_guard lock(mutex_);
  Owner& holdings = owners_.try_emplace(owner, Owner{.name = owner}).first->second;
  if (holdings.leases.size() >= limits_.max_streams) {
    if (IsTimeToLog(next_refusal_log_)) {
      Log("too-many-streams", {{"owner", owner}, {"limit", limits_.max_streams}});
    }
    return absl::UnavailableError(absl::StrCat("this certificate already has ",
                                               holdings.leases.size(),
                                               " streams; wait, or raise --max-streams"));
  }
  // Windows aim at half of the memory. The rest is for calls that are larger than theirs.
  const uint64_t memory = limits_.memory_bytes;
  const uint64_t share = memory / 2 / owners_.size() / (holdings.leases.size() + 1);
  const uint64_t max_call = std::min(limits_.max_call_bytes, CallLimit(memory));
  const uint64_t window = std::min({limits_.window_bytes, WindowLimit(memory), share, max_call});
  std::unique_ptr<Lease> lease(new Lease(*this, holdings, window, max_call));
  holdings.leases.insert(lease.get());
  return lease;
}

void Budget::Hold(Lease& lease, uint64_t bytes) {
  const uint64_t change = bytes - std::exchange(lease.held_, bytes);  // may wrap around
  lease.owner_.held += change;
  held_ += change;
  Counted().held_bytes += static_cast<int64_t>(change);
}

void Budget::ServeWaiting() {
  while (ServeOne()) {
  }
}

// Owners within their share go first, and then the oldest upload.
bool Budget::ServeOne() {
  std::vector<std::tuple<bool, Clock::time_point, Lease*>> firsts;
  for (const auto& [name, owner] : owners_) {
    if (owner.waiting.empty()) continue;
    const auto [began, lease] = *owner.waiting.begin();
    firsts.emplace_back(IsOverShare(owner, lease->wanted_), began, lease);
  }
  std::ranges::sort(firsts);
  const uint64_t memory = limits_.memory_bytes;
  for (const auto& [over_share, began, lease] : firsts) {
    Owner& owner = lease->owner_;
    if (owner.held + lease->wanted_ > OwnerLimit(memory)) {
      RecallFor(*lease, owner.held + lease->wanted_ - OwnerLimit(memory), /*from_its_owner=*/true);
    } else if (held_ + lease->wanted_ > memory) {
      RecallFor(*lease, held_ + lease->wanted_ - memory, /*from_its_owner=*/false);
      return false;
    } else {
      Hold(*lease, lease->held_ + std::exchange(lease->wanted_, 0));
      owner.waiting.erase(owner.waiting.begin());
      lease->progressed_ = Clock::now();
      lease->changed_.notify_one();
      return true;
    }
  }
  return false;
}

void Budget::RecallFor(const Lease& waiter, uint64_t bytes, bool from_its_owner) {
  const Clock::time_point now = Clock::now();
  uint64_t coming = 0;
  // Held by uploads that are ahead of the waiter's, of owners over their share.
  uint64_t later = 0;
  // The best last: of an owner over its share, not uploading, and large.
  std::vector<std::tuple<bool, bool, uint64_t, Lease*>> candidates;
  for (const auto& [name, owner] : owners_) {
    const bool is_own = &owner == &waiter.owner_;
    if (from_its_owner && !is_own) continue;
    const bool over_share = IsOverShare(owner, is_own ? waiter.wanted_ : 0);
    for (Lease* lease : owner.leases) {
      if (lease->recalled_) {
        const bool overdue = now - *lease->recalled_ > patience_;
        if (!overdue) coming += lease->held_;
        if (overdue && lease->holder_ != nullptr) lease->holder_->Recall(/*overdue=*/true);
        continue;
      }
      const Clock::time_point began = lease->upload_began_;
      const bool is_ahead = began < waiter.upload_began_.load() && lease->wanted_ == 0 &&
                            now - lease->progressed_.load() < patience_;
      if (is_ahead) {
        if (over_share) later += lease->held_;
      } else if (lease != &waiter && lease->held_ > 0) {
        candidates.emplace_back(over_share, began == kNever, lease->held_, lease);
      }
    }
  }
  if (coming >= bytes) return;

  // An owner over its share would rather wait a while than take from one that is within it.
  const bool can_wait =
      IsOverShare(waiter.owner_, waiter.wanted_) && now - waiter.waiting_since_ < patience_;
  std::ranges::sort(candidates);
  for (; coming < bytes && !candidates.empty(); candidates.pop_back()) {
    if (can_wait && !std::get<0>(candidates.back()) && coming + later >= bytes) return;
    Lease& lease = *std::get<Lease*>(candidates.back());
    if (IsTimeToLog(next_recall_log_)) {
      Log("memory-full", {{"recalling", lease.owner_.name},
                          {"holding", lease.owner_.held},
                          {"for", waiter.owner_.name},
                          {"memory", limits_.memory_bytes}});
    }
    coming += lease.held_;
    lease.recalled_ = now;
    if (lease.holder_ != nullptr) lease.holder_->Recall(/*overdue=*/false);
    lease.changed_.notify_one();
  }
}

bool Budget::IsOverShare(const Owner& owner, uint64_t more_bytes) const {
  return owner.held + more_bytes > limits_.memory_bytes / owners_.size();
}

Budget::Lease::Lease(Budget& budget, Owner& owner, uint64_t window_bytes, uint64_t max_call_bytes)
    : budget_(budget),
      owner_(owner),
      window_bytes_(window_bytes),
      max_call_bytes_(max_call_bytes) {}

Budget::Lease::~Lease() {
  std::lock_guard lock(budget_.mutex_);
  budget_.Hold(*this, 0);
  owner_.leases.erase(this);
  if (owner_.leases.empty()) budget_.owners_.erase(budget_.owners_.find(owner_.name));
  budget_.ServeWaiting();
}

void Budget::Lease::SetHolder(Holder* holder) {
  std::lock_guard lock(budget_.mutex_);
  holder_ = holder;
}

absl::Status Budget::Lease::Resize(uint64_t bytes) {
  std::unique_lock lock(budget_.mutex_);
  if (bytes <= held_) {
    budget_.Hold(*this, bytes);
    return absl::OkStatus();
  }
  NoteUpload(0);
  wanted_ = bytes - held_;
  waiting_since_ = Clock::now();
  const std::pair place(upload_began_.load(), this);
  owner_.waiting.insert(place);

  while (true) {
    // Time changes who may be recalled, and one waiter of each owner is enough to notice.
    if (*owner_.waiting.begin() == place) budget_.ServeWaiting();
    if (wanted_ == 0) return absl::OkStatus();
    if (absl::Status status = holder_ ? holder_->CheckStaying() : absl::OkStatus(); !status.ok()) {
      wanted_ = 0;
      owner_.waiting.erase(place);
      budget_.ServeWaiting();
      return status;
    }
    changed_.wait_for(lock, kPoll);
    if (wanted_ == 0) return absl::OkStatus();
  }
}

void Budget::Lease::NoteUpload(uint64_t bytes) {
  bytes_since_progress_ += bytes;
  const bool begins = upload_began_.load() == kNever;
  if (!begins && bytes_since_progress_ < kProgressBytes) return;
  bytes_since_progress_ = 0;
  progressed_ = Clock::now();
  if (begins) upload_began_ = progressed_.load();
}

void Budget::Lease::EndUpload() { upload_began_ = kNever; }

}  // namespace opjudge
