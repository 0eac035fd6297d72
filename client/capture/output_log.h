// Lets a program learn which of its captured calls has made a tensor.
#pragma once

#include <cstdint>
#include <vector>

namespace opjudge {

struct LoggedOutput {
  // The address of its StorageImpl.
  const void* storage;
  int64_t elements;
};

// The tensors that one call has returned or written.
using LoggedCall = std::vector<LoggedOutput>;

// For the rest of the process. All are safe to call from many threads.
void StartOutputLog();
bool IsOutputLogOn();
void LogCall(LoggedCall call);
// The calls since the last time, in the order of their sequence numbers unless they overlapped.
std::vector<LoggedCall> TakeLoggedCalls();

}  // namespace opjudge
