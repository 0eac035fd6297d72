#include "client/transport/retries.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/wire/sleep.h"

namespace opjudge {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestPause = absl::Seconds(2);

}  // namespace

absl::Status Retries::Pause(const Stream::Outcome& failure, std::optional<absl::Duration> patience,
                            const std::stop_token& abort) {
  using enum Stream::Fault;
  if (failure.fault == kOurs || (failure.fault == kRefusal && patience)) return failure.status;
  if (failure.server_worked) Reset();
  if (!patience) waiting_since_ = absl::InfiniteFuture();
  if (patience && !abort.stop_requested()) {
    const absl::Time now = absl::Now();
    waiting_since_ = std::min(waiting_since_, now);
    if (now - waiting_since_ >= *patience) {
      return absl::UnavailableError(
          absl::StrCat("gave up on the server after ", absl::ToDoubleSeconds(*patience),
                       " s: ", connection_.Explain(failure.status).message()));
    }
  }
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  // So that a server which comes back does not meet all its clients at once.
  Sleep(pause_ * absl::Uniform(random_, 0.5, 1.0), abort);
  return abort.stop_requested() ? Interrupted() : absl::OkStatus();
}

void Retries::Reset() {
  pause_ = absl::ZeroDuration();
  waiting_since_ = absl::InfiniteFuture();
}

}  // namespace opjudge
