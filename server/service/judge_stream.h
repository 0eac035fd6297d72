#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/opjudge/v1/service.grpc.pb.h"
#include "server/service/admit.h"
#include "server/service/blob_store.h"
#include "server/service/committer.h"
#include "server/service/request.h"
#include "server/service/worker_pool.h"
#include "server/sink/sink.h"

namespace opjudge {

// The server's side of one `Judge` stream, once it is known whose it is. One thread reads calls
// and hands them on; a second writes verdicts as they are stored.
//
// When the server drains or the budget recalls it, a stream leaves: it takes no more calls, answers
// those in hand, and ends as Unavailable, so that its client sends the rest on another.
class JudgeStream final : private Budget::Holder {
 public:
  // Requests come as bytes, for `ParseRequest`.
  using Rpc = grpc::ServerReaderWriter<v1::JudgeResponse, grpc::ByteBuffer>;

  // What all streams share.
  struct Backend {
    Sink& sink;
    Committer& committer;
    WorkerPool& pool;
    Budget& budget;
    std::stop_token draining;
    uint64_t max_evidence_bytes;
  };

  // The owner is the name in the client's certificate, and empty in an embedded server.
  JudgeStream(grpc::ServerContext& context, Rpc& rpc, Backend backend, const std::string& owner,
              Sink::ClientKey client, const std::string& standard,
              std::unique_ptr<BlobStore> blobs);

  // Welcomes the client and serves the stream to its end, beginning with `first`. Call it once.
  absl::Status Serve(Request first);

 private:
  struct InHand {
    uint64_t calls;
    uint64_t bytes;
  };

  absl::Status Welcome();
  absl::Status ReadRequests(Request request);
  absl::Status HandOn(const Request& request);
  bool Read(grpc::ByteBuffer& bytes);
  absl::Status AwaitRoom(bool for_the_end);

  void WriteResponses();
  absl::Status WriteVerdicts(std::span<const absl::StatusOr<Batch>> stored);
  absl::Status WriteSubstitutes(const Batch& batch);

  void Recall(bool overdue) override;
  absl::Status CheckStaying() override;
  void Leave(const char* reason, bool overdue);
  // These need `mutex_`.
  void InterruptIfDone();
  void Interrupt();

  grpc::ServerContext& context_;
  Rpc& rpc_;
  const Backend backend_;
  const Sink::ClientKey client_;
  const std::unique_ptr<BlobStore> blobs_;
  Admission admission_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  std::shared_ptr<WorkerPool::Lane> lane_;

  std::mutex mutex_;  // guards what follows
  std::condition_variable changed_;
  // The requests that have unanswered calls, and their sum.
  absl::flat_hash_map<const Arena*, InHand> requests_;
  InHand in_hand_{};
  bool reading_ = false;
  bool has_stored_ = false;
  absl::Status leaving_;
  absl::Status failure_;
};

}  // namespace opjudge
