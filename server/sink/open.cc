#include "server/sink/open.h"

#include "common/database_url.h"
#include "server/sink/postgres_sink.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {

absl::StatusOr<std::unique_ptr<Sink>> OpenSink(const std::string& database, SinkAccess access) {
  return IsDatabaseUrl(database) ? OpenPostgresSink(database, access)
                                 : OpenSqliteSink(database, access);
}

}  // namespace opjudge
