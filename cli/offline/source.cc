#include "cli/offline/source.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "cli/shell.h"
#include "cli/variables.h"
#include "server/sink/open.h"
#include "server/sink/run_message.h"

namespace opjudge {
namespace {

constexpr absl::Duration kFindTimeout = absl::Seconds(40);

class RemoteArchive final : public Archive {
 public:
  explicit RemoteArchive(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  absl::StatusOr<Run> FindRun(std::string_view name) override {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + kFindTimeout));
    v1::FindRunRequest request;
    request.set_name(name);
    v1::FindRunResponse response;
    ABSL_RETURN_IF_ERROR(Explain(connection_->stub().FindRun(&context, request, &response)));
    return FromMessage(response.run());
  }

  absl::StatusOr<std::vector<RunTotals>> ListRuns() override {
    grpc::ClientContext context;
    const auto reader = connection_->stub().ListRuns(&context, {});
    std::vector<RunTotals> runs;
    for (v1::ListRunsResponse run; reader->Read(&run);) runs.push_back(FromMessage(run));
    ABSL_RETURN_IF_ERROR(Explain(reader->Finish()));
    return runs;
  }

  absl::Status ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) override {
    grpc::ClientContext context;
    v1::ReadRunRequest request;
    request.set_owner(run.owner);
    request.set_name(run.name);
    const auto reader = connection_->stub().ReadRun(&context, request);
    for (v1::ReadRunResponse part; reader->Read(&part);) {
      const Client client{part.client(), part.host()};
      for (const v1::Verdict& verdict : part.verdicts()) {
        ABSL_RETURN_IF_ERROR(on_verdict(client, verdict));
      }
      if (!part.last_of_client()) continue;
      ABSL_RETURN_IF_ERROR(on_client(client, part.has_account() ? &part.account() : nullptr));
    }
    return Explain(reader->Finish());
  }

  absl::Status ReadEvidence(std::string_view call, v1::Evidence& evidence,
                            OnPiece on_piece) override {
    grpc::ClientContext context;
    v1::ReadEvidenceRequest request;
    request.set_call(call);
    const auto reader = connection_->stub().ReadEvidence(&context, request);
    for (v1::ReadEvidenceResponse part; reader->Read(&part);) {
      if (part.has_evidence()) evidence = part.evidence();
      ABSL_RETURN_IF_ERROR(on_piece(part.data()));
    }
    return Explain(reader->Finish());
  }

 private:
  absl::Status Explain(const grpc::Status& status) const {
    return status.ok() ? absl::OkStatus() : connection_->Explain(FromGrpc(status));
  }

  const std::shared_ptr<const Connection> connection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Archive>> OpenArchive(const Source& source) {
  std::unique_ptr<Archive> archive;
  if (source.server.empty()) {
    ABSL_ASSIGN_OR_RETURN(archive, OpenSink(source.database, SinkAccess::kRead));
  } else {
    ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Remote(source.server, source.tls));
    archive = ArchiveOfServer(std::make_shared<Connection>(std::move(connection)));
  }
  archive->set_source_flags(FlagsOf(source));
  return archive;
}

std::string FlagsOf(const Source& source) {
  std::vector<std::string> words;
  if (!source.server.empty()) {
    words = {"--server", source.server, "--tls", source.tls.folder};
  } else if (source.database != kDefaultDatabase || !Variable(kServerVariable).empty()) {
    words = {"--db", source.database};
  }
  return words.empty() ? "" : " " + ShellCommand(words);
}

std::unique_ptr<Archive> ArchiveOfServer(std::shared_ptr<const Connection> connection) {
  return std::make_unique<RemoteArchive>(std::move(connection));
}

}  // namespace opjudge
