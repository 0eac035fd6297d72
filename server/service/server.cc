#include "server/service/server.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/address.h"
#include "common/channel.h"
#include "common/wire/grpc_settings.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "server/service/judge_service.h"

namespace opjudge {
namespace {

absl::Status CheckWorkerProgram(const std::string& program) {
  if (access(program.c_str(), X_OK) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("cannot run the worker ", program, ": ",
                                                    std::strerror(errno), "; reinstall opjudge"));
}

// Each stream takes a descriptor, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const Options& options, Sink& sink,
                                                       const std::string& address, Gate& gate) {
  if (const auto parsed = ParseAddress(address); !parsed.ok()) return parsed.status();
  ABSL_RETURN_IF_ERROR(CheckWorkerProgram(options.pool.program));
  RaiseOpenFileLimit();
  InitializeGrpc();
  std::unique_ptr<Server> server(new Server(options, sink, &gate));
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  ConfigureServer(Peer::kRemote, builder);
  builder.AddListeningPort(address, gate.credentials(), &server->port_);
  if (!server->Start(builder)) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", address,
        ": the port is in use or privileged, or the host is not this machine; choose another"));
  }
  server->grpc_->GetHealthCheckService()->SetServingStatus(v1::JudgeService::service_full_name(),
                                                           true);
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Embed(const Options& options, Sink& sink) {
  ABSL_RETURN_IF_ERROR(CheckWorkerProgram(options.pool.program));
  InitializeGrpc();
  std::unique_ptr<Server> server(new Server(options, sink, nullptr));
  grpc::ServerBuilder builder;
  ConfigureServer(Peer::kEmbedded, builder);
  if (!server->Start(builder)) return absl::InternalError("gRPC could not start a server");
  return server;
}

Server::Server(const Options& options, Sink& sink, Gate* gate)
    : committer_(sink),
      pool_(options.pool),
      budget_(options.limits),
      service_(std::make_unique<JudgeService>(
          JudgeStream::Backend{sink, committer_, pool_, budget_, draining_.get_token(),
                               options.max_evidence_bytes},
          gate, options.readers)) {}

Server::~Server() {
  if (grpc_) grpc_->Shutdown(std::chrono::system_clock::now());
}

void Server::Drain(absl::Duration timeout) {
  grpc_->GetHealthCheckService()->Shutdown();
  draining_.request_stop();
  grpc_->Shutdown(absl::ToChronoTime(absl::Now() + timeout));
}

bool Server::IsOpen(const Run& run) const { return service_->open_runs().Contains(run); }

bool Server::Start(grpc::ServerBuilder& builder) {
  grpc_ = builder.RegisterService(service_.get()).BuildAndStart();
  return grpc_ != nullptr;
}

FileDescriptor Server::Connect() {
  auto [ours, theirs] = Channel::SocketPair();
  for (const int socket : {ours.get(), theirs.get()}) fcntl(socket, F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(grpc_.get(), ours.release());
  return std::move(theirs);
}

uint64_t Server::Share(std::shared_ptr<SharedMemory> memory) {
  return service_->Share(std::move(memory));
}

}  // namespace opjudge
