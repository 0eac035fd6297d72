#pragma once

#include <optional>

namespace opjudge {

// LLVM's OpenMP threads spin between parallel regions, on the cores that the agent and an embedded
// server need. While this lives, those of the calling thread sleep instead, unless the user has
// chosen how they wait. No result changes.
class SleepingIdleThreads {
 public:
  SleepingIdleThreads();
  SleepingIdleThreads(const SleepingIdleThreads&) = delete;
  SleepingIdleThreads& operator=(const SleepingIdleThreads&) = delete;
  ~SleepingIdleThreads();

 private:
  std::optional<int> previous_milliseconds_;
};

}  // namespace opjudge
