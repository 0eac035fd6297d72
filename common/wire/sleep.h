#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "absl/time/time.h"

namespace opjudge {

// Ends early if stopped, and then returns false.
inline bool Sleep(absl::Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(duration),
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace opjudge
