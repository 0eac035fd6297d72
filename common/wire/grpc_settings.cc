#include "common/wire/grpc_settings.h"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "common/wire/limits.h"
#include "grpc/grpc.h"

namespace opjudge {
namespace {

constexpr int kPingIntervalMs = 5'000;
constexpr int kPingTimeoutMs = 15'000;

std::vector<std::pair<const char*, int>> SharedArguments(Peer peer) {
  std::vector<std::pair<const char*, int>> arguments = {
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20},
  };
  if (peer == Peer::kEmbedded) {
    arguments.emplace_back(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  } else {
    arguments.emplace_back(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
    arguments.emplace_back(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
    arguments.emplace_back("grpc.http2.ping_timeout_ms", kPingTimeoutMs);
    arguments.emplace_back(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  return arguments;
}

}  // namespace

void InitializeGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    grpc_init();
  });
}

grpc::ChannelArguments ClientArguments(Peer peer) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : SharedArguments(peer)) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // The agent resends by itself, and gRPC's retries would keep a copy of what it sends.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  // Despite its name, this is the time that one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5'000);
  if (peer == Peer::kRemote) {
    // Each stream goes to the next of the name's addresses that answers.
    arguments.SetLoadBalancingPolicyName("round_robin");
    // A replica that is replaced comes back at another address.
    arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 5'000);
  }
  return arguments;
}

void ConfigureServer(Peer peer, grpc::ServerBuilder& builder) {
  for (const auto& [name, value] : SharedArguments(peer)) builder.AddChannelArgument(name, value);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // For this long, a stranger can hold a descriptor.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, peer == Peer::kRemote);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kPingIntervalMs / 2);
}

}  // namespace opjudge
