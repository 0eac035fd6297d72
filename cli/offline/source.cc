#include "cli/offline/source.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/sink/run_message.h"
#include "server/sink/sqlite_sink.h"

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

 private:
  absl::Status Explain(const grpc::Status& status) const {
    return status.ok() ? absl::OkStatus() : connection_->Explain(FromGrpc(status));
  }

  const std::shared_ptr<const Connection> connection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Archive>> OpenArchive(const Source& source) {
  if (source.server.empty()) return OpenSqliteSink(source.database, SinkAccess::kRead);
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Remote(source.server, source.tls));
  return ArchiveOfServer(std::make_shared<Connection>(std::move(connection)));
}

std::unique_ptr<Archive> ArchiveOfServer(std::shared_ptr<const Connection> connection) {
  return std::make_unique<RemoteArchive>(std::move(connection));
}

}  // namespace opjudge
