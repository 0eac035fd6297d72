#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/agent_state.h"
#include "client/transport/backlog.h"
#include "client/transport/recording/spool.h"
#include "common/ledger.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

// The agent's side of one process. A call leaves its backlog in one of two ways: with a verdict, or
// for the spool.
class CapturedProcess {
 public:
  CapturedProcess(AgentState& agent, const std::string& client,
                  std::shared_ptr<SharedMemory> memory);
  CapturedProcess(const CapturedProcess&) = delete;
  CapturedProcess& operator=(const CapturedProcess&) = delete;
  ~CapturedProcess() { agent_.Leave(ledger_); }

  AgentState& agent() const { return agent_; }
  const v1::Hello& hello() const { return hello_; }
  const std::shared_ptr<SharedMemory>& memory() const { return memory_; }
  Ledger& ledger() const { return ledger_; }
  Backlog& backlog() { return backlog_; }
  recording::Spool& spool() { return spool_; }

  // Tells the observer, and then the process.
  absl::Status Settle(std::span<const v1::Verdict* const> verdicts);
  // The sequence number after the last verdict. For the threads that deliver.
  uint64_t settled() const { return settled_; }

  // The rest is for one thread at a time, while no stream runs on the backlog.

  // Moves a batch of calls to the spool, and returns about their size: 0 if there are none.
  absl::StatusOr<uint64_t> SpoolSome(recording::Quota::Cap cap);
  // Moves all that the backlog has now.
  absl::Status SpoolBacklog(recording::Quota::Cap cap);
  // Moves all that will come, until the backlog is closed.
  absl::Status SpoolRest();

 private:
  AgentState& agent_;
  const std::shared_ptr<SharedMemory> memory_;
  Ledger& ledger_;
  const v1::Hello hello_;
  Backlog backlog_;
  recording::Spool spool_;
  uint64_t settled_ = 0;
};

}  // namespace opjudge
