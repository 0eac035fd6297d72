#include "cli/serve_command.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "cli/installation.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "common/tls/identity.h"
#include "common/wire/grpc_settings.h"
#include "server/service/server.h"
#include "server/service/worker_process.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

Server::Options ToServerOptions(const ServeOptions& options) {
  Server::Options server{.pool = {.program = WorkerProgram(), .workers = options.workers}};
  for (const std::string& plugin : options.plugins) {
    // Other teams' runs do not depend on it.
    if (const absl::Status status = CheckPlugin(WorkerProgram(), plugin); status.ok()) {
      server.pool.plugins.push_back(plugin);
    } else {
      Say(absl::StrCat(status.message(), " (serving without it)"));
    }
  }
  if (options.window_bytes > 0) server.limits.window_bytes = options.window_bytes;
  if (options.call_timeout_seconds > 0) {
    server.pool.call_timeout = absl::Seconds(options.call_timeout_seconds);
  }
  return server;
}

}  // namespace

int ServeCommand(const ServeOptions& options) {
  if (options.device != "cpu") {
    return Fail(absl::InvalidArgumentError(
        absl::StrCat("this build cannot replay on '", options.device, "'; use --device cpu")));
  }
  if (const absl::Status valid = CheckAddress(options.listen); !valid.ok()) return Fail(valid);
  Signals signals({SIGINT, SIGTERM});
  const auto identity = LoadTlsIdentity(options.tls, TlsRole::kServer);
  if (!identity.ok()) return Fail(identity.status());
  const auto sink = OpenSqliteSink(options.database, SinkAccess::kWrite);
  if (!sink.ok()) return Fail(sink.status());
  const auto server = Server::Listen(ToServerOptions(options), **sink, options.listen, *identity);
  if (!server.ok()) return Fail(server.status());

  std::optional<absl::Status> workers;
  while (!(workers = (*server)->AwaitWorkers(absl::Milliseconds(100)))) {
    if (signals.Await(absl::ZeroDuration())) return 0;
  }
  if (!workers->ok()) return Fail(*workers);

  const std::string_view host =
      std::string_view(options.listen).substr(0, options.listen.rfind(':'));
  Say(absl::StrCat("listening on ", host, ":", (*server)->port()));
  while (!signals.Await(absl::Hours(1))) {
  }
  return 0;
}

}  // namespace opjudge
