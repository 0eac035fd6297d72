#pragma once

#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/sink/access.h"
#include "server/sink/postgres.h"

namespace opjudge::postgres {

// A few connections, made when they are needed and again when they break. Safe to call from many
// threads.
class Pool {
 public:
  using Work = absl::FunctionRef<absl::Status(sql::Connection&)>;

  Pool(std::string url, SinkAccess access, Connection first);

  // Runs `work`, and again while it fails as Unavailable, so that a quick restart goes unnoticed.
  // Once an outage has lasted for a while, it tries only once.
  absl::Status Use(Work work);

 private:
  static constexpr int kMaxConnections = 8;
  static constexpr absl::Duration kPatience = absl::Seconds(10);

  absl::Status Try(Work work);
  absl::StatusOr<Connection> Take();

  const std::string url_;
  const SinkAccess access_;
  absl::Mutex mutex_;
  int lent_ = 0;
  std::vector<Connection> idle_;
  absl::Time away_since_ = absl::InfiniteFuture();
};

}  // namespace opjudge::postgres
