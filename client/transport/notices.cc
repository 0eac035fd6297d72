#include "client/transport/notices.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace opjudge {

bool Notices::OnOutage(const void* process, absl::Time since, bool refused,
                       std::string_view cause) {
  std::lock_guard lock(mutex_);
  if (since < recovered_) return false;
  troubled_.insert(process);
  if (!std::exchange(refused ? told_of_refusal_ : told_of_absence_, true)) {
    observer_.OnNotice(absl::StrCat("calls are waiting for the server: ", cause));
  }
  return true;
}

void Notices::OnRecovery(const void* process) {
  std::lock_guard lock(mutex_);
  if (troubled_.erase(process) == 0 || !troubled_.empty()) return;
  recovered_ = absl::Now();
  told_of_absence_ = told_of_refusal_ = false;
  observer_.OnNotice("the server takes calls again");
}

void Notices::OnRunLost() {
  std::call_once(run_lost_, [this] {
    observer_.OnNotice("the server no longer has this run, so it will store only the later calls");
  });
}

void Notices::OnSpillError(const absl::Status& error) {
  // Reaching the cap is no fault of the folder.
  if (error.ok() || absl::IsOutOfRange(error)) return;
  std::call_once(spill_error_, [&] {
    observer_.OnNotice(absl::StrCat("calls cannot be spilled: ", error.message()));
  });
}

}  // namespace opjudge
