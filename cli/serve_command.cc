#include "cli/serve_command.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/configuration.h"
#include "cli/flags.h"
#include "cli/installation.h"
#include "cli/limit_flags.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/signals.h"
#include "cli/worker_flags.h"
#include "common/tls/identity.h"
#include "common/wire/grpc_settings.h"
#include "server/service/gate.h"
#include "server/service/metrics_endpoint.h"
#include "server/service/server.h"
#include "server/service/telemetry.h"
#include "server/service/worker_process.h"
#include "server/sink/retention.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

// Less than the 30 s that Kubernetes waits before it kills.
constexpr absl::Duration kDrainTimeout = absl::Seconds(25);
constexpr absl::Duration kRetentionInterval = absl::Minutes(1);

struct ServeOptions {
  std::string configuration;
  std::string listen;
  TlsOptions tls;
  std::string database = kDefaultDatabase;
  std::vector<std::string> devices = {"cpu"};
  std::string metrics;
  Retention retention;
  Server::Options server;
};

// Other teams' runs do not depend on a plugin, so a bad one is only left out.
void DropBadPlugins(std::vector<std::string>& plugins) {
  std::erase_if(plugins, [](const std::string& plugin) {
    const absl::Status status = CheckPlugin(WorkerProgram(), plugin);
    if (!status.ok()) Say(absl::StrCat(status.message(), " (serving without it)"));
    return !status.ok();
  });
}

void DeleteOldRuns(const Retention& retention, Sink& sink, const Server& server) {
  if (!retention.deletes()) return;
  const absl::Status status = ApplyRetention(
      retention, absl::Now(), sink, [&](const Run& run) { return server.IsOpen(run); },
      [](const Run& run) {
        ++Counted().deleted_runs;
        Log("run-deleted", {{"owner", run.owner}, {"run", run.name}});
      });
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

int Serve(ServeOptions options) {
  if (const absl::Status valid = CheckAddress(options.listen); !valid.ok()) return Fail(valid);
  options.server.pool.program = WorkerProgram();
  if (const absl::Status found = ChooseDevices(options.devices, options.server.pool); !found.ok())
    return Fail(found);
  // Certificates are followed without it, and a closed terminal should not end a daemon.
  std::signal(SIGHUP, SIG_IGN);
  Signals signals({SIGINT, SIGTERM});
  SendLogTo([](std::string_view line) { std::fputs(absl::StrCat(line, "\n").c_str(), stderr); });
  const auto sink = OpenSqliteSink(options.database, SinkAccess::kWrite);
  if (!sink.ok()) return Fail(sink.status());
  const auto gate = Gate::Open(options.tls, options.database + ".revoked");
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

  const std::string_view host =
      std::string_view(options.listen).substr(0, options.listen.rfind(':'));
  Say(absl::StrCat("listening on ", host, ":", (*server)->port()));
  do {
    DeleteOldRuns(options.retention, **sink, **server);
  } while (!signals.Await(std::clamp(options.retention.age, absl::Seconds(1), kRetentionInterval)));
  Drain(**server);
  return 0;
}

}  // namespace

void AddServeCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App* serve = app.add_subcommand("serve", "Judge calls for other hosts, over mutual TLS");
  serve->add_option("--listen", options->listen, "The address; port 0 picks a free one")
      ->type_name("HOST:PORT");
  AddTlsFlags(*serve, TlsRole::kServer, options->tls);
  serve->add_option("--db", options->database, "Where to store verdicts")
      ->type_name("PATH")
      ->capture_default_str();
  serve
      ->add_option("--device", options->devices,
                   "Where to replay: cpu (default), cuda for all GPUs, or such as cuda:0 cuda:2")
      ->type_name("NAME");
  AddWorkerFlags(*serve, options->server.pool);
  AddEvidenceFlag(*serve, options->server.max_evidence_bytes);
  AddLimitFlags(*serve, options->server.limits);
  serve->add_option("--reader", options->server.readers, "A client that may read everyone's runs")
      ->type_name("NAME")
      ->allow_extra_args(false);
  serve->add_option("--metrics", options->metrics, "Offer Prometheus metrics here, over plain HTTP")
      ->type_name("HOST:PORT");
  AddDurationFlag(*serve, "--keep-age", options->retention.age,
                  "Delete runs last written longer ago, such as 30d (default: keep all)");
  AddSizeFlag(*serve, "--keep-size", options->retention.bytes,
              "Delete the oldest runs while the database holds more (default: keep all)")
      ->check(CLI::Range(uint64_t{1}, uint64_t{INT64_MAX}).description(""));
  serve
      ->add_option("--config", options->configuration,
                   "A file with a line NAME = VALUE for each flag")
      ->type_name("FILE");
  serve->callback([serve, options, &exit_status] {
    if (serve->count("--config") > 0) ApplyConfiguration(options->configuration, *serve);
    for (const char* flag : {"--listen", "--tls"}) {
      if (serve->count(flag) == 0) throw CLI::RequiredError(flag);
    }
    if (options->database.empty()) throw CLI::ValidationError("--db is empty; give it a path");
    exit_status = Serve(*options);
  });
}

}  // namespace opjudge
