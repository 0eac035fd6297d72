#include "cli/server_link.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "cli/offline/source.h"
#include "server/service/server.h"
#include "server/service/worker_probes.h"
#include "server/sink/open.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {

ServerLink::ServerLink() = default;
ServerLink::~ServerLink() = default;

absl::StatusOr<std::unique_ptr<ServerLink>> ServerLink::Open(const DeliveryOptions& options,
                                                             const SinkWrapper& wrap_sink) {
  std::unique_ptr<ServerLink> link(new ServerLink);
  if (options.server.empty()) {
    ABSL_RETURN_IF_ERROR(link->Embed(options, wrap_sink));
  } else {
    ABSL_ASSIGN_OR_RETURN(Connection remote, Connection::Remote(options.server, options.tls));
    link->connection_ = std::make_shared<Connection>(std::move(remote));
  }
  if (IsPartOfDatabase(options.json, options.database)) {
    return absl::InvalidArgumentError("--json would overwrite the database; give it another file");
  }
  return link;
}

absl::StatusOr<std::string> ServerLink::OpenRun(const std::string& name,
                                                const std::string& standard,
                                                const std::string& command) const {
  v1::OpenRunRequest request;
  request.set_name(name);
  request.set_standard(standard);
  request.set_command(command);
  return connection_->OpenRun(request);
}

absl::StatusOr<RunTotals> ServerLink::StoredTotals(const std::string& name) const {
  const std::unique_ptr<Archive> remote = sink_ ? nullptr : ArchiveOfServer(connection_);
  Archive& archive = sink_ ? *sink_ : *remote;
  // A reader also sees other owners' runs of this name.
  ABSL_ASSIGN_OR_RETURN(const Run own, archive.FindRun(name));
  ABSL_ASSIGN_OR_RETURN(const std::vector<RunTotals> runs, archive.ListRuns());
  for (const RunTotals& totals : runs) {
    if (totals.run.owner == own.owner && totals.run.name == own.name) return totals;
  }
  return absl::NotFoundError(absl::StrCat("the run ", name, " was just deleted"));
}

absl::Status ServerLink::Embed(const DeliveryOptions& options, const SinkWrapper& wrap_sink) {
  ABSL_RETURN_IF_ERROR(FindPytorch());
  for (const std::string& plugin : options.plugins) {
    ABSL_RETURN_IF_ERROR(CheckPlugin(WorkerProgram(), plugin));
  }
  ABSL_ASSIGN_OR_RETURN(sink_, OpenSink(options.database, SinkAccess::kWrite));
  if (wrap_sink) sink_ = wrap_sink(std::move(sink_));
  const Server::Options server{
      .pool = {.program = WorkerProgram(),
               .plugins = options.plugins,
               .workers = options.workers,
               .must_confine = false},
      // Nobody could ask a private database for a reproducer.
      .max_evidence_bytes = options.database.empty() ? 0 : options.max_evidence_bytes};
  ABSL_ASSIGN_OR_RETURN(server_, Server::Embed(server, *sink_));
  connection_ = std::make_shared<Connection>(Connection::Embedded(
      server_->Connect(), [this](auto memory) { return server_->Share(std::move(memory)); }));
  return absl::OkStatus();
}

}  // namespace opjudge
