// What remote clients may take of a server: streams, and memory for their tensors.
//
// A window is a hope, not a reservation, so memory is taken as blobs arrive. When it runs out, a
// stream waits, and others are recalled: they end, which frees their blobs, and their clients come
// back to windows that suit the crowd. Of two unfinished uploads the younger gives way, so one
// always finishes.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace opjudge {

struct BlobLimits {
  // The most that one stream keeps here. More spares the network, at the cost of memory.
  uint64_t window_bytes = uint64_t{1} << 30;
  // What a single call may take.
  uint64_t max_call_bytes = uint64_t{32} << 30;
  // For all streams together. 0 means two thirds of what the machine or its container has.
  uint64_t memory_bytes = 0;
  // For each owner.
  uint32_t max_streams = 2048;
  // How long a stream may stall, or take to leave, while another waits for its memory.
  absl::Duration patience = absl::Seconds(10);
};

// Safe to call from many threads. It must outlive its leases.
class Budget {
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();
  struct Owner;

 public:
  // The stream behind a lease.
  class Holder {
   public:
    // It should end soon; if `overdue`, even at the price of work that must be done again. Called
    // from any thread, maybe often, and must not call the budget.
    virtual void Recall(bool overdue) = 0;
    // Why it should wait no longer for memory, if there is a reason. Must not call the budget.
    virtual absl::Status CheckStaying() = 0;

   protected:
    ~Holder() = default;
  };

  // One stream's part. For one thread.
  class Lease {
   public:
    ~Lease();

    // What the client is told.
    uint64_t window_bytes() const { return window_bytes_; }
    uint64_t max_call_bytes() const { return max_call_bytes_; }
    // Beside the blobs within those limits, a lease may hold this much in freed pages.
    uint64_t spare_bytes() const { return window_bytes_ + window_bytes_ / 4; }

    // Once this returns, the former holder is not called again. May be null.
    void SetHolder(Holder* holder);

    // Holds this much from now on. Waits if it is more and there is no room.
    absl::Status Resize(uint64_t bytes);

    // Between these two, the stream is receiving the blobs of a call.
    void NoteUpload(uint64_t bytes);
    void EndUpload();

   private:
    friend class Budget;
    Lease(Budget& budget, Owner& owner, uint64_t window_bytes, uint64_t max_call_bytes);

    Budget& budget_;
    Owner& owner_;
    const uint64_t window_bytes_;
    const uint64_t max_call_bytes_;
    uint64_t bytes_since_progress_ = 0;
    std::atomic<Clock::time_point> upload_began_ = kNever;
    std::atomic<Clock::time_point> progressed_;

    // Guarded by the budget's mutex.
    Holder* holder_ = nullptr;
    uint64_t held_ = 0;
    uint64_t wanted_ = 0;  // beyond what it holds
    Clock::time_point waiting_since_;
    std::optional<Clock::time_point> recalled_;
    std::condition_variable changed_;
  };

  explicit Budget(const BlobLimits& limits);

  // As given, with the defaults filled in. A lease may be for less.
  const BlobLimits& limits() const { return limits_; }

  // Unavailable if the owner has too many streams.
  absl::StatusOr<std::unique_ptr<Lease>> Admit(const std::string& owner);

 private:
  struct Owner {
    std::string name;
    absl::flat_hash_set<Lease*> leases;
    std::set<std::pair<Clock::time_point, Lease*>> waiting;  // by when their uploads began
    uint64_t held = 0;
  };

  // All of these need `mutex_`.
  void Hold(Lease& lease, uint64_t bytes);
  void ServeWaiting();
  bool ServeOne();
  void RecallFor(const Lease& waiter, uint64_t bytes, bool from_its_owner);
  bool IsOverShare(const Owner& owner, uint64_t more_bytes = 0) const;

  BlobLimits limits_;
  const Clock::duration patience_;

  std::mutex mutex_;                     // guards what follows
  std::map<std::string, Owner> owners_;  // those with leases
  uint64_t held_ = 0;
  Clock::time_point next_refusal_log_;
  Clock::time_point next_recall_log_;
};

}  // namespace opjudge
