#include "client/transport/connection.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/tls/diagnose.h"
#include "common/wire/grpc_settings.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/security/credentials.h"

namespace opjudge {
namespace {

// Connecting has a shorter limit of its own. This one allows for a busy database.
constexpr absl::Duration kOpenRunTimeout = absl::Seconds(40);
constexpr absl::Duration kDiagnosisTimeout = absl::Seconds(3);

}  // namespace

absl::StatusOr<Connection> Connection::Remote(std::string address, const TlsOptions& tls) {
  ABSL_ASSIGN_OR_RETURN(TlsIdentity identity, LoadTlsIdentity(tls.folder, TlsRole::kClient));
  if (absl::Status status = CheckAddress(address); !status.ok()) return status;
  InitializeGrpc();
  const auto credentials = grpc::SslCredentials({.pem_root_certs = identity.authority,
                                                 .pem_private_key = identity.key,
                                                 .pem_cert_chain = identity.certificate});
  Connection connection;
  connection.stub_ = v1::JudgeService::NewStub(
      grpc::CreateCustomChannel("dns:///" + address, credentials, ClientArguments(Peer::kRemote)));
  connection.address_ = std::move(address);
  connection.identity_ = std::move(identity);
  return connection;
}

Connection Connection::Embedded(FileDescriptor socket, ShareFunction share) {
  InitializeGrpc();
  Connection connection;
  connection.stub_ = v1::JudgeService::NewStub(grpc::CreateCustomInsecureChannelFromFd(
      "embedded", socket.release(), ClientArguments(Peer::kEmbedded)));
  connection.share_ = std::move(share);
  return connection;
}

absl::StatusOr<std::string> Connection::OpenRun(const v1::OpenRunRequest& request) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kOpenRunTimeout));
  v1::OpenRunResponse response;
  const absl::Status status = FromGrpc(stub_->OpenRun(&context, request, &response));
  if (!status.ok()) return Explain(status);
  return response.name();
}

bool Connection::IsTransient(absl::StatusCode code) const {
  // The codes that gRPC itself gives to a connection that breaks or a server that shuts down.
  using enum absl::StatusCode;
  return !embedded() && (code == kUnavailable || code == kCancelled || code == kDeadlineExceeded ||
                         code == kInternal || code == kUnknown);
}

absl::Status Connection::Explain(const absl::Status& failure) const {
  if (embedded()) return failure;
  if (absl::IsUnimplemented(failure)) {
    return {failure.code(), absl::StrCat(address_, " is not an opjudge server; check --server")};
  }
  if (!IsTransient(failure.code())) {
    return {failure.code(), absl::StrCat("the server at ", address_, " says: ", failure.message())};
  }
  absl::Status diagnosis = DiagnoseConnection(address_, identity_, kDiagnosisTimeout);
  if (!diagnosis.ok()) return diagnosis;
  return {failure.code(), absl::StrCat("the server at ", address_, " does not answer (",
                                       failure.message(), "); check that `opjudge serve` runs")};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace opjudge
