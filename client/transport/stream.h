#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>

#include "absl/status/status.h"
#include "client/transport/backlog.h"
#include "client/transport/blob_window.h"
#include "client/transport/connection.h"
#include "client/transport/request_writer.h"
#include "common/shared_memory.h"

namespace opjudge {

// One attempt to deliver a backlog: one `Judge` RPC. The caller's thread sends what has no verdict
// yet, and a second thread receives.
class Stream {
 public:
  // Gets the verdicts in the order of their calls. An error ends the stream for good.
  using OnSettled = std::function<absl::Status(std::span<const ReceivedVerdict>)>;

  struct Outcome {
    // OK if the backlog is closed and settled, and the server has stored its account.
    absl::Status status;
    // Whether another stream may fare better.
    bool transient = false;
    // Whether the server was there, and answered if it was asked.
    bool server_worked = false;
  };

  Stream(const Connection& connection, std::shared_ptr<SharedMemory> memory, Backlog& backlog,
         OnSettled on_settled);

  // Call it once. Only the status of a transient outcome is still to be explained.
  Outcome Run(const v1::Hello& hello, const std::stop_token& abort);

 private:
  bool Greet(const v1::Hello& hello);
  std::optional<v1::WithheldCall> Withhold(const CapturedCall& call) const;

  void SendBacklog();
  bool SendCall(const CapturedCall& call, RequestWriter& writer);
  bool SendBlobs(const v1::Call& call, RequestWriter& writer);

  absl::Status ReceiveVerdicts();
  absl::Status Accept(const std::shared_ptr<Arena>& arena, const v1::JudgeResponse& response);

  const Connection& connection_;
  const std::shared_ptr<SharedMemory> memory_;
  Backlog& backlog_;
  const OnSettled on_settled_;

  grpc::ClientContext context_;
  std::unique_ptr<RequestWriter::Rpc> rpc_;
  std::stop_source ended_;
  uint64_t max_call_bytes_ = 0;
  std::atomic<uint64_t> sent_end_ = 0;  // the sequence number after the last call that was sent
  bool answered_ = false;
  bool sent_account_ = false;
  BlobWindow::Changes changes_;

  std::mutex mutex_;  // guards the window's state
  std::condition_variable_any released_;
  std::optional<BlobWindow> window_;  // an embedded server needs none
};

}  // namespace opjudge
