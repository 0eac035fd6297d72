#include "client/capture/idle_threads.h"

#include <cstdlib>

// Null where PyTorch uses GNU's OpenMP.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" __attribute__((weak, visibility("default"))) int kmp_get_blocktime();
extern "C" __attribute__((weak, visibility("default"))) void kmp_set_blocktime(int milliseconds);
// NOLINTEND(readability-identifier-naming)

namespace opjudge {

SleepingIdleThreads::SleepingIdleThreads() {
  if (&kmp_set_blocktime == nullptr || std::getenv("KMP_BLOCKTIME") != nullptr ||
      std::getenv("OMP_WAIT_POLICY") != nullptr) {
    return;
  }
  previous_milliseconds_ = kmp_get_blocktime();
  kmp_set_blocktime(0);
}

SleepingIdleThreads::~SleepingIdleThreads() {
  if (previous_milliseconds_) kmp_set_blocktime(*previous_milliseconds_);
}

}  // namespace opjudge
