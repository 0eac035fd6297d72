#pragma once

#include <mutex>
#include <set>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/transport/observer.h"

namespace opjudge {

// Tells of each trouble once, however many processes meet it. Safe to call from many threads.
class Notices {
 public:
  explicit Notices(Observer& observer) : observer_(observer) {}

  // `process` gets no verdicts for now. An outage lasts until all such have recovered. False
  // if its trouble began before the last outage ended, and so may be the tail of that one.
  bool OnOutage(const void* process, absl::Time since, bool refused, std::string_view cause);
  void OnRecovery(const void* process);

  void OnRunLost();
  void OnSpillError(const absl::Status& error);

 private:
  Observer& observer_;
  std::once_flag run_lost_;
  std::once_flag spill_error_;

  std::mutex mutex_;  // guards what follows
  std::set<const void*> troubled_;
  absl::Time recovered_ = absl::InfinitePast();
  bool told_of_absence_ = false;
  bool told_of_refusal_ = false;
};

}  // namespace opjudge
