#include "cli/judging.h"

#include <utility>

#include "cli/installation.h"
#include "server/service/worker_process.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {

absl::StatusOr<std::unique_ptr<Judging>> Judging::Start(const JudgingOptions& options,
                                                        const std::string& command) {
  std::unique_ptr<Judging> judging(new Judging);
  absl::Status connected =
      options.server.empty() ? judging->ConnectEmbedded(options) : judging->ConnectRemote(options);
  if (!connected.ok()) return connected;

  if (IsPartOfDatabase(options.json, options.database)) {
    return absl::InvalidArgumentError("--json would overwrite the database; give it another file");
  }
  auto findings = Findings::Create(options.json);
  if (!findings.ok()) return findings.status();
  judging->findings_ = *std::move(findings);

  v1::OpenRunRequest request;
  request.set_name(options.run_id);
  request.set_standard(options.standard);
  request.set_command(command);
  absl::StatusOr<std::string> run = judging->connection_->OpenRun(request);
  if (!run.ok()) return run.status();
  judging->run_ = *std::move(run);

  judging->agent_.emplace(SessionOptions{.run = judging->run_}, *judging->connection_,
                          *judging->findings_);
  return judging;
}

absl::Status Judging::ConnectRemote(const JudgingOptions& options) {
  absl::StatusOr<Connection> connection = Connection::Remote(options.server, options.tls);
  if (!connection.ok()) return connection.status();
  connection_ = *std::move(connection);
  return absl::OkStatus();
}

absl::Status Judging::ConnectEmbedded(const JudgingOptions& options) {
  for (const std::string& plugin : options.plugins) {
    if (absl::Status status = CheckPlugin(WorkerProgram(), plugin); !status.ok()) return status;
  }
  auto sink = OpenSqliteSink(options.database, SinkAccess::kWrite);
  if (!sink.ok()) return sink.status();
  sink_ = *std::move(sink);
  auto server = Server::Embed({.pool = {.program = WorkerProgram(),
                                        .plugins = options.plugins,
                                        .workers = options.workers,
                                        .must_confine = false}},
                              *sink_);
  if (!server.ok()) return server.status();
  server_ = *std::move(server);
  connection_ = Connection::Embedded(
      server_->Connect(), [this](auto memory) { return server_->Share(std::move(memory)); });
  return absl::OkStatus();
}

}  // namespace opjudge
