#include "server/service/run_sender.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/sink/run_message.h"

namespace opjudge {
namespace {

constexpr size_t kFullResponseBytes = 256 << 10;

absl::Status Send(auto& writer, const auto& message) {
  return writer.Write(message) ? absl::OkStatus() : absl::CancelledError("the client has gone");
}

}  // namespace

absl::Status SendRunList(Sink& sink, const Viewer& viewer,
                         grpc::ServerWriterInterface<v1::ListRunsResponse>& writer) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<RunTotals> runs, sink.ListRunsFor(viewer));
  for (const RunTotals& totals : runs) ABSL_RETURN_IF_ERROR(Send(writer, ToMessage(totals)));
  return absl::OkStatus();
}

absl::Status SendRun(Sink& sink, const Viewer& viewer, const Run& run,
                     grpc::ServerWriterInterface<v1::ReadRunResponse>& writer) {
  if (!viewer.Sees(run.owner)) return NoSuchRun(run.name);
  v1::ReadRunResponse response;
  size_t bytes = 0;
  const auto flush = [&](const Client& client) {
    response.set_client(client.id);
    response.set_host(client.host);
    absl::Status sent = Send(writer, response);
    response.Clear();
    bytes = 0;
    return sent;
  };
  return sink.ReadRun(
      run,
      [&](const Client& client, const v1::Verdict& verdict) {
        *response.add_verdicts() = verdict;
        bytes += verdict.ByteSizeLong();
        return bytes < kFullResponseBytes ? absl::OkStatus() : flush(client);
      },
      [&](const Client& client, const v1::Account* account) {
        response.set_last_of_client(true);
        if (account != nullptr) *response.mutable_account() = *account;
        return flush(client);
      });
}

absl::Status SendEvidence(Sink& sink, const Viewer& viewer, std::string_view call,
                          grpc::ServerWriterInterface<v1::ReadEvidenceResponse>& writer) {
  v1::Evidence evidence;
  bool is_first = true;
  const auto send_piece = [&](std::string_view piece) {
    v1::ReadEvidenceResponse response;
    if (std::exchange(is_first, false)) *response.mutable_evidence() = evidence;
    response.set_data(piece);
    return Send(writer, response);
  };
  ABSL_RETURN_IF_ERROR(sink.ReadEvidenceFor(viewer, call, evidence, send_piece));
  return is_first ? send_piece("") : absl::OkStatus();
}

}  // namespace opjudge
