// Sends stored runs to a client that may see them.
#pragma once

#include "absl/status/status.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/opjudge/v1/archive.pb.h"
#include "server/sink/sink.h"

namespace opjudge {

absl::Status SendRunList(Sink& sink, const Viewer& viewer,
                         grpc::ServerWriterInterface<v1::ListRunsResponse>& writer);

absl::Status SendRun(Sink& sink, const Viewer& viewer, const Run& run,
                     grpc::ServerWriterInterface<v1::ReadRunResponse>& writer);
absl::Status SendEvidence(Sink& sink, const Viewer& viewer, std::string_view call,
                          grpc::ServerWriterInterface<v1::ReadEvidenceResponse>& writer);

}  // namespace opjudge
