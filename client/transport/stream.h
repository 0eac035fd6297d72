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

// One attempt to deliver a backlog: one `Judge` RPC. The caller's thread sends, and a second thread
// receives.
class Stream {
 public:
  // Gets the verdicts in the order of their calls. An error ends the stream for good.
  using OnSettled = std::function<absl::Status(std::span<const v1::Verdict* const>)>;

  enum class Fault : uint8_t {
    kAway,     // may pass by itself; the status is still to be explained
    kRefusal,  // lasts until someone mends the server
    kOurs,     // another stream would fare no better
  };

  struct Outcome {
    // OK if the backlog is closed and settled, and the server has stored its account, if any.
    absl::Status status;
    Fault fault = Fault::kAway;
    // Whether the server was there, and answered if it was asked.
    bool server_worked = false;
  };

  Stream(const Connection& connection, std::stop_token abort);

  // Whether the server has welcomed the client. Then comes `Run`, and otherwise `Finish`.
  bool Open(const v1::Hello& hello);
  // The blobs of the calls lie in `memory`.
  Outcome Run(std::shared_ptr<SharedMemory> memory, Backlog& backlog, OnSettled on_settled);
  Outcome Finish();

  // Safe from any thread.
  void Cancel() { context_.TryCancel(); }

 private:
  std::optional<v1::WithheldCall> Withhold(const CapturedCall& call) const;

  void SendBacklog();
  bool SendCall(const CapturedCall& call, RequestWriter& writer);
  bool SendBlobs(const v1::Call& call, RequestWriter& writer);

  Outcome ReceiveVerdicts();
  absl::Status Accept(const std::shared_ptr<Arena>& arena, const v1::JudgeResponse& response);
  void Fill(const v1::Substitute& piece);
  absl::Status Settle();

  const Connection& connection_;
  const std::stop_token abort_;
  std::shared_ptr<SharedMemory> memory_;
  Backlog* backlog_ = nullptr;
  OnSettled on_settled_;

  grpc::ClientContext context_;
  const std::stop_callback<std::function<void()>> cancel_on_abort_;
  std::unique_ptr<RequestWriter::Rpc> rpc_;
  std::stop_source ended_;
  Outcome failure_;  // what the receiving thread has found
  uint64_t max_call_bytes_ = 0;
  std::atomic<uint64_t> sent_end_ = 0;  // the sequence number after the last call that was sent
  bool welcomed_ = false;
  bool settled_any_ = false;
  bool sent_all_ = false;
  BlobWindow::Changes changes_;

  std::mutex mutex_;  // guards the window's state
  std::condition_variable_any released_;
  std::optional<BlobWindow> window_;  // an embedded server needs none
};

// The status of a delivery that was aborted.
absl::Status Interrupted();

}  // namespace opjudge
