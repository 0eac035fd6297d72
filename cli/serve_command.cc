#include "cli/serve_command.h"

#include <optional>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "cli/flags.h"
#include "cli/installation.h"
#include "cli/limit_flags.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/worker_flags.h"
#include "common/tls/identity.h"
#include "common/wire/grpc_settings.h"
#include "server/service/gate.h"
#include "server/service/server.h"
#include "server/service/telemetry.h"
#include "server/service/worker_process.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

struct ServeOptions {
  std::string listen;
  TlsOptions tls;
  std::string database = kDefaultDatabase;
  std::string device = "cpu";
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

int Serve(ServeOptions options) {
  if (options.device != "cpu") {
    return Fail(absl::InvalidArgumentError(
        absl::StrCat("this build cannot replay on '", options.device, "'; use --device cpu")));
  }
  if (const absl::Status valid = CheckAddress(options.listen); !valid.ok()) return Fail(valid);
  Signals signals({SIGINT, SIGTERM});
  SendLogTo([](std::string_view line) { std::fputs(absl::StrCat(line, "\n").c_str(), stderr); });
  const auto gate = Gate::Open(options.tls);
  if (!gate.ok()) return Fail(gate.status());
  const auto sink = OpenSqliteSink(options.database, SinkAccess::kWrite);
  if (!sink.ok()) return Fail(sink.status());
  options.server.pool.program = WorkerProgram();
  DropBadPlugins(options.server.pool.plugins);
  const auto server = Server::Listen(options.server, **sink, options.listen, **gate);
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

}  // namespace

void AddServeCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App* serve = app.add_subcommand("serve", "Judge calls for other hosts, over mutual TLS");
  serve->add_option("--listen", options->listen, "The address; port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->required();
  AddTlsFlags(*serve, TlsRole::kServer, options->tls)->required();
  serve->add_option("--db", options->database, "Where to store verdicts")
      ->type_name("PATH")
      ->capture_default_str();
  serve->add_option("--device", options->device, "Where to replay")
      ->type_name("NAME")
      ->capture_default_str();
  AddWorkerFlags(*serve, options->server.pool);
  AddLimitFlags(*serve, options->server.limits);
  serve->callback([options, &exit_status] { exit_status = Serve(*options); });
}

}  // namespace opjudge
