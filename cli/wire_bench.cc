// One mTLS stream of large tensors, from the agent to its stored verdicts, against bare gRPC with
// the same settings. All ends share this process's cores, and the worker replays nothing.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/transport/agent.h"
#include "client/transport/test_util/fake_capture.h"
#include "common/tls/authority.h"
#include "common/wire/grpc_settings.h"
#include "grpcpp/server_builder.h"
#include "server/service/server.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
constexpr uint64_t kTensorBytes = uint64_t{16} << 20;
// Together, what capture keeps in flight.
constexpr uint64_t kTensors = 32;
constexpr uint64_t kRoundTensors = 64;
// The first two fill the server's window.
constexpr int kWarmUpRounds = 2;
constexpr int kRounds = 7;

class Discard final : public v1::JudgeService::Service {
  grpc::Status Judge(grpc::ServerContext*,
                     grpc::ServerReaderWriter<v1::JudgeResponse, v1::JudgeRequest>* rpc) override {
    for (v1::JudgeRequest request; rpc->Read(&request);) {
    }
    return grpc::Status::OK;
  }
};

class Unobserved final : public Observer {
  absl::Status OnVerdicts(std::string_view, std::span<const v1::Verdict* const>) override {
    return absl::OkStatus();
  }
  void OnEnd(const v1::Account&, const absl::Status&) override {}
};

bool SendBare(const Connection& connection, std::string_view bytes) {
  grpc::ClientContext context;
  const auto rpc = connection.stub().Judge(&context);
  for (uint64_t sent = 0; sent < kRoundTensors * kTensorBytes; sent += kChunkBytes) {
    v1::JudgeRequest request;
    request.add_chunks()->set_data(
        absl::MakeCordFromExternal(bytes.substr(sent % bytes.size(), kChunkBytes), [] {}));
    rpc->Write(request);
  }
  return rpc->WritesDone() && rpc->Finish().ok();
}

bool SendCalls(FakeCapture& capture) {
  for (uint64_t i = 0; i < kRoundTensors; ++i) {
    const uint64_t call = capture.ledger().captured();
    if (call >= kTensors && !capture.Await(call - kTensors + 1)) return false;
    // So that no tensor is like an earlier one.
    const uint64_t offset = Ledger::kBytes + call % kTensors * kTensorBytes;
    std::memcpy(capture.memory().data() + offset, &call, sizeof call);
    capture.CallInPlace("unread", {{offset, kTensorBytes}});
  }
  return capture.Await(capture.ledger().captured());
}

int Measure() {
  const TlsOptions tls{.folder = std::filesystem::temp_directory_path() / RandomId()};
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(tls.folder); };
  if (!InitTlsFolder(tls.folder, {"127.0.0.1"}).ok()) return 1;
  const auto connect = [&](int port) {
    return Connection::Remote(absl::StrCat("127.0.0.1:", port), tls).value();
  };
  const std::unique_ptr<Gate> gate = Gate::Open(tls).value();
  const std::unique_ptr<Sink> sink = OpenSqliteSink(tls.folder + "/db", SinkAccess::kWrite).value();
  const Server::Options options{.pool = {.program = "server/service/test_util/fake_worker"}};
  const auto server = Server::Listen(options, *sink, "127.0.0.1:0", *gate).value();
  const Connection connection = connect(server->port());
  v1::OpenRunRequest run;
  run.set_standard("calibrated");
  Unobserved observer;
  Agent agent({.run = connection.OpenRun(run).value()}, connection, observer);
  FakeCapture capture(agent.name());
  char* tensors = reinterpret_cast<char*>(capture.memory().data() + Ledger::kBytes);
  std::fill_n(tensors, kTensors * kTensorBytes, 'x');

  Discard discard;
  int bare_port = 0;
  grpc::ServerBuilder builder;
  ConfigureServer(Peer::kRemote, builder);
  const auto bare_server = builder.AddListeningPort("127.0.0.1:0", gate->credentials(), &bare_port)
                               .RegisterService(&discard)
                               .BuildAndStart();
  const Connection bare_connection = connect(bare_port);

  std::vector<double> bare;
  std::vector<double> ours;
  for (int round = -kWarmUpRounds; round < kRounds; ++round) {
    const absl::Time start = absl::Now();
    if (!SendBare(bare_connection, {tensors, kTensors * kTensorBytes})) return 1;
    const absl::Time middle = absl::Now();
    if (!SendCalls(capture)) return 1;
    if (round < 0) continue;
    bare.push_back(kRoundTensors * kTensorBytes / absl::ToDoubleMicroseconds(middle - start));
    ours.push_back(kRoundTensors * kTensorBytes / absl::ToDoubleMicroseconds(absl::Now() - middle));
  }
  std::ranges::sort(bare);
  std::ranges::sort(ours);
  std::printf("one mTLS stream: %.0f MB/s, %.0f%% of bare gRPC's %.0f MB/s (medians)\n",
              ours[kRounds / 2], 100 * ours[kRounds / 2] / bare[kRounds / 2], bare[kRounds / 2]);
  return 0;
}

}  // namespace
}  // namespace opjudge

int main() { return opjudge::Measure(); }
