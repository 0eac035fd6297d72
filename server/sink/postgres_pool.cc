#include "server/sink/postgres_pool.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/sink/postgres_schema.h"

namespace opjudge::postgres {

Pool::Pool(std::string url, SinkAccess access, Connection first)
    : url_(std::move(url)), access_(access) {
  idle_.push_back(std::move(first));
}

absl::Status Pool::Use(Work work) {
  // Other threads' successes end the outage, but must not keep this one trying for ever.
  absl::Time since = absl::InfiniteFuture();
  for (absl::Duration pause = absl::Milliseconds(10);; pause *= 2) {
    absl::Status status = Try(work);
    const bool away = absl::IsUnavailable(status);
    {
      const absl::MutexLock lock(mutex_);
      away_since_ = away ? std::min(away_since_, absl::Now()) : absl::InfiniteFuture();
      since = std::min(since, away_since_);
    }
    if (!away || absl::Now() - since > kPatience) return status;
    absl::SleepFor(std::min(pause, absl::Milliseconds(500)));
  }
}

absl::Status Pool::Try(Work work) {
  absl::StatusOr<Connection> connection = Take();
  absl::Status status = connection.ok() ? work(*connection) : connection.status();
  const absl::MutexLock lock(mutex_);
  --lent_;
  if (absl::IsUnavailable(status)) {
    // They have most likely broken too.
    idle_.clear();
  } else if (connection.ok()) {
    idle_.push_back(*std::move(connection));
  }
  return status;
}

absl::StatusOr<Connection> Pool::Take() {
  {
    const auto has_room = [this] { return lent_ < kMaxConnections; };
    const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
    ++lent_;
    if (!idle_.empty()) {
      Connection connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
  }
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Open(url_, access_));
  ABSL_RETURN_IF_ERROR(CheckSchema(connection));
  return connection;
}

}  // namespace opjudge::postgres
