// Sends calls whose tensors are still on their way from a device.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "client/capture/snapshot.h"

namespace opjudge {

// Waits for the copies on a thread of its own, so that the training thread runs ahead of the device
// as it would without opjudge. Calls keep their order. Safe to call from many threads.
class Courier {
 public:
  Courier() = default;
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier() { Drain(); }

  // Blocks while too much pinned memory is in use.
  void Post(std::unique_ptr<Snapshot> snapshot);

  // Returns once all that was posted is in its outbox.
  void Drain();

 private:
  void Deliver(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  // The first stays here until it has been sent.
  std::deque<std::unique_ptr<Snapshot>> waiting_;
  uint64_t waiting_bytes_ = 0;
  // Starts with the first call on a device.
  std::jthread thread_;
};

}  // namespace opjudge
