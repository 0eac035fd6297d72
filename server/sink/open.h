#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/sink/access.h"
#include "server/sink/sink.h"

namespace opjudge {

// `database` is what --db takes: a PostgreSQL URL, or else the path of an SQLite file.
absl::StatusOr<std::unique_ptr<Sink>> OpenSink(const std::string& database, SinkAccess access);

}  // namespace opjudge
