#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/sink/access.h"
#include "server/sink/sink.h"

namespace opjudge {

// An empty path gives a private database that is gone when the sink is.
absl::StatusOr<std::unique_ptr<Sink>> OpenSqliteSink(const std::string& path, SinkAccess access);

// Whether writing to `path` would damage the database. That must be open, so that its log exists.
bool IsPartOfDatabase(const std::string& path, const std::string& database);

}  // namespace opjudge
