#include "client/transport/connection.h"

#include <cstdio>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/tls/diagnose.h"
#include "common/tls/tcp.h"
#include "common/tls/tls_folder.h"
#include "common/wire/grpc_settings.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/security/credentials.h"

namespace opjudge {
namespace {

// Connecting has a shorter limit of its own. This one allows for a busy database.
constexpr absl::Duration kOpenRunTimeout = absl::Seconds(40);
constexpr absl::Duration kDiagnosisTimeout = absl::Seconds(3);

void Warn(std::string_view text) {
  std::fputs(absl::StrCat("opjudge: ", text, "\n").c_str(), stderr);
}

}  // namespace

// The channel to a remote server that has the folder's latest certificates.
class Connection::Line {
 public:
  Line(Endpoint server, TlsFolder folder) : server_(std::move(server)), folder_(std::move(folder)) {
    if (const std::optional<std::string> warning = folder_.KeyWarning()) Warn(*warning);
    Dial();
  }

  v1::JudgeService::Stub& stub() {
    const std::lock_guard lock(mutex_);
    const absl::StatusOr<bool> renewed = folder_.Reload();
    if (renewed.value_or(false)) Dial();
    if (!renewed.ok() && renewed.status() != reload_error_) {
      Warn(absl::StrCat(renewed.status().message(), " (going on with the earlier certificates)"));
    }
    reload_error_ = renewed.status();
    return *stubs_.back();
  }

  TlsIdentity identity() {
    const std::lock_guard lock(mutex_);
    return folder_.identity();
  }

 private:
  void Dial() {
    const TlsIdentity& identity = folder_.identity();
    const auto credentials = grpc::SslCredentials({.pem_root_certs = identity.authority,
                                                   .pem_private_key = identity.key,
                                                   .pem_cert_chain = identity.certificate});
    grpc::ChannelArguments arguments = ClientArguments(Peer::kRemote);
    std::string target = "dns:///" + server_.address;
    if (!server_.listed.empty()) {
      target = "ipv4:" + absl::StrJoin(server_.listed, ",");
      // Each certificate must be for this name.
      arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, server_.host);
    }
    stubs_.push_back(
        v1::JudgeService::NewStub(grpc::CreateCustomChannel(target, credentials, arguments)));
    const std::optional<std::string> warning = folder_.ExpiryWarning();
    if (warning && !std::exchange(warned_of_expiry_, true)) Warn(*warning);
  }

  const Endpoint server_;
  std::mutex mutex_;
  TlsFolder folder_;
  // Other threads may still use the earlier ones. gRPC closes their connections once they are idle.
  std::vector<std::unique_ptr<v1::JudgeService::Stub>> stubs_;
  absl::Status reload_error_;
  bool warned_of_expiry_ = false;
};

absl::StatusOr<Connection> Connection::Remote(std::string address, const TlsOptions& tls) {
  ABSL_ASSIGN_OR_RETURN(Endpoint server, ParseEndpoint(address));
  ABSL_ASSIGN_OR_RETURN(TlsFolder folder, TlsFolder::Open(tls, TlsRole::kClient));
  InitializeGrpc();
  Connection connection;
  connection.line_ = std::make_shared<Line>(std::move(server), std::move(folder));
  connection.address_ = std::move(address);
  return connection;
}

Connection Connection::Embedded(FileDescriptor socket, ShareFunction share) {
  InitializeGrpc();
  Connection connection;
  connection.embedded_stub_ = v1::JudgeService::NewStub(grpc::CreateCustomInsecureChannelFromFd(
      "embedded", socket.release(), ClientArguments(Peer::kEmbedded)));
  connection.share_ = std::move(share);
  return connection;
}

v1::JudgeService::Stub& Connection::stub() const {
  return embedded() ? *embedded_stub_ : line_->stub();
}

absl::StatusOr<std::string> Connection::OpenRun(const v1::OpenRunRequest& request) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kOpenRunTimeout));
  v1::OpenRunResponse response;
  const absl::Status status = FromGrpc(stub().OpenRun(&context, request, &response));
  if (!status.ok()) return Explain(status);
  return response.name();
}

bool Connection::IsTransient(absl::StatusCode code) const {
  using enum absl::StatusCode;
  // Even an embedded server's database may be away.
  if (code == kUnavailable) return true;
  // The codes that gRPC itself gives to a connection that breaks or a server that shuts down.
  return !embedded() &&
         (code == kCancelled || code == kDeadlineExceeded || code == kInternal || code == kUnknown);
}

absl::Status Connection::Explain(const absl::Status& failure) const {
  if (embedded()) return failure;
  if (absl::IsUnimplemented(failure)) {
    return {failure.code(), absl::StrCat(address_, " is not an opjudge server; check --server")};
  }
  if (!IsTransient(failure.code()) || failure.message().contains(" the database ")) {
    return {failure.code(), absl::StrCat("the server at ", address_, " says: ", failure.message())};
  }
  absl::Status diagnosis = DiagnoseConnection(address_, line_->identity(), kDiagnosisTimeout);
  if (!diagnosis.ok()) return diagnosis;
  return {failure.code(), absl::StrCat("the server at ", address_, " does not answer (",
                                       failure.message(), "); check that `opjudge serve` runs")};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace opjudge
