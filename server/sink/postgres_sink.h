#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/sink/access.h"
#include "server/sink/sink.h"

namespace opjudge {

// Any number of processes may share the database, which must exist. While it is away, the sink
// fails as Unavailable, and works again once it is back.
absl::StatusOr<std::unique_ptr<Sink>> OpenPostgresSink(const std::string& url, SinkAccess access);

}  // namespace opjudge
