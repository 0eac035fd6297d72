#pragma once

#include <optional>
#include <stop_token>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/transport/connection.h"
#include "client/transport/stream.h"

namespace opjudge {

// Paces the attempts to reach a server, and says when to give up.
class Retries {
 public:
  explicit Retries(const Connection& connection) : connection_(connection) {}

  // After a stream that failed: pauses and returns OK, or says why there is no next attempt. With
  // no `patience` nobody is waiting, and even a server that refuses is asked again.
  absl::Status Pause(const Stream::Outcome& failure, std::optional<absl::Duration> patience,
                     const std::stop_token& abort);
  // After a stream that did its work.
  void Reset();

 private:
  const Connection& connection_;
  absl::BitGen random_;
  absl::Duration pause_;
  absl::Time waiting_since_ = absl::InfiniteFuture();
};

}  // namespace opjudge
