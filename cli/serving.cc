#include "cli/serving.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/signals.h"
#include "cli/worker_flags.h"
#include "common/address.h"
#include "common/database_url.h"
#include "server/service/gate.h"
#include "server/service/metrics_endpoint.h"
#include "server/service/telemetry.h"
#include "server/service/worker_probes.h"
#include "server/sink/open.h"

namespace opjudge {
namespace {

// Less than the 30 s that Kubernetes waits before it kills.
constexpr absl::Duration kDrainTimeout = absl::Seconds(25);
constexpr absl::Duration kRetentionInterval = absl::Minutes(1);
constexpr absl::Duration kFinishedInterval = absl::Milliseconds(200);

// Other teams' runs do not depend on a plugin, so a bad one is only left out.
void DropBadPlugins(std::vector<std::string>& plugins) {
  std::erase_if(plugins, [](const std::string& plugin) {
    const absl::Status status = CheckPlugin(WorkerProgram(), plugin);
    if (!status.ok()) Say(absl::StrCat(status.message(), " (serving without it)"));
    return !status.ok();
  });
}

void TendRuns(const ServeOptions& options, Sink& sink, const Server& server) {
  const auto is_open = [&](const Run& run) { return server.IsOpen(run); };
  const auto on_deleted = [](const Run& run) {
    ++Counted().deleted_runs;
    Log("run-deleted", {{"owner", run.owner}, {"run", run.name}});
  };
  absl::Status status;
  if (IsDatabaseUrl(options.database)) status = RenewOpenRuns(absl::Now(), sink, is_open);
  if (status.ok() && options.retention.deletes()) {
    status = ApplyRetention(options.retention, absl::Now(), sink, is_open, on_deleted);
  }
  if (!status.ok()) Log("retention-failed", {{"error", status.message()}});
}

void Drain(Server& server) {
  Log("draining", {{"streams", Counted().streams.load()}});
  // A second signal ends the process at once, which the store survives.
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&ending, signal);
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  server.Drain(kDrainTimeout);
  Log("stopped");
}

// Returns on a signal, or once the options say that the work is done.
void AwaitEnd(const ServeOptions& options, Signals& signals, Sink& sink, const Server& server) {
  const absl::Duration interval =
      options.finished ? kFinishedInterval
                       : std::clamp(options.retention.age, absl::Seconds(1), kRetentionInterval);
  do {
    TendRuns(options, sink, server);
  } while (!signals.Await(interval) && !(options.finished && options.finished()));
}

}  // namespace

int Serve(ServeOptions options) {
  if (const auto parsed = ParseAddress(options.listen); !parsed.ok()) return Fail(parsed.status());
  if (const absl::Status found = FindPytorch(); !found.ok()) return Fail(found);
  options.server.pool.program = WorkerProgram();
  if (const absl::Status found = ChooseDevices(options.devices, options.server.pool); !found.ok())
    return Fail(found);
  // Certificates are followed without it, and a closed terminal should not end a daemon.
  std::signal(SIGHUP, SIG_IGN);
  Signals signals({SIGINT, SIGTERM});
  SendLogTo([](std::string_view line) { std::fputs(absl::StrCat(line, "\n").c_str(), stderr); });
  auto sink = OpenSink(options.database, SinkAccess::kWrite);
  if (!sink.ok()) return Fail(sink.status());
  if (options.wrap_sink) sink = options.wrap_sink(*std::move(sink));
  const std::string file = IsDatabaseUrl(options.database) ? kDefaultDatabase : options.database;
  const auto gate = Gate::Open(options.tls, file + ".revoked");
  if (!gate.ok()) return Fail(gate.status());
  DropBadPlugins(options.server.pool.plugins);
  const auto server = Server::Listen(options.server, **sink, options.listen, **gate);
  if (!server.ok()) return Fail(server.status());

  std::unique_ptr<MetricsEndpoint> metrics;
  if (!options.metrics.empty()) {
    auto opened =
        MetricsEndpoint::Listen(options.metrics, [&] { return TakeReadings(**sink, gate->get()); });
    if (!opened.ok()) return Fail(opened.status());
    metrics = *std::move(opened);
    Log("metrics", {{"port", metrics->port()}});
  }

  std::optional<absl::Status> workers;
  while (!(workers = (*server)->AwaitWorkers(absl::Milliseconds(100)))) {
    if (signals.Await(absl::ZeroDuration())) return 0;
  }
  if (!workers->ok()) return Fail(*workers);
  if (metrics) metrics->AnnounceReady();

  const std::string_view host =
      std::string_view(options.listen).substr(0, options.listen.rfind(':'));
  Say(absl::StrCat("listening on ", host, ":", (*server)->port()));
  AwaitEnd(options, signals, **sink, **server);
  Drain(**server);
  return 0;
}

}  // namespace opjudge
