// How both ends set gRPC up.
#pragma once

#include "grpcpp/server_builder.h"
#include "grpcpp/support/channel_arguments.h"

namespace opjudge {

// A peer in the same process cannot go missing, so it is not pinged: a job that was suspended as a
// whole must find its connection as it left it.
enum class Peer : bool { kEmbedded, kRemote };

// Starts gRPC for the rest of the process's life, with its logs off. May be called again.
void InitializeGrpc();

grpc::ChannelArguments ClientArguments(Peer peer);
void ConfigureServer(Peer peer, grpc::ServerBuilder& builder);

}  // namespace opjudge
