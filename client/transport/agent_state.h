// What the sessions of one agent share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "client/transport/connection.h"
#include "client/transport/notices.h"
#include "client/transport/observer.h"
#include "client/transport/recording/quota.h"
#include "common/ledger.h"
#include "proto/opjudge/v1/recording.pb.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

struct SessionOptions {
  // The name of the run, which is open if there is a server. A recording carries all three.
  std::string run;
  std::string standard = "calibrated";
  std::string command;
  // How long a server may be away while someone waits for it: a `Judge`, or the agent's end.
  absl::Duration patience = absl::Seconds(60);
  // How long a process may be held back at a stretch. After that it goes on unchecked.
  absl::Duration max_stall = absl::Minutes(5);
  // For the recording, or for what a remote server cannot take. If empty, calls stay in memory.
  std::filesystem::path folder;
  uint64_t max_spill_bytes = uint64_t{10} << 30;
  // How to submit the folder, for a process that waits in vain.
  std::string submit_advice;
};

// Whether a remote server's calls may go to the disk.
bool MaySpill(const SessionOptions& options);
v1::Hello HelloOf(const SessionOptions& options, const std::string& client);
v1::RecordingSource SourceOf(const SessionOptions& options, const v1::Hello& hello);

// Safe to call from many threads.
class AgentState {
 public:
  // Without a connection, all calls are recorded.
  AgentState(SessionOptions options, const Connection* connection, Observer& observer);

  const SessionOptions& options() const { return options_; }
  const Connection* connection() const { return connection_; }
  Observer& observer() const { return observer_; }
  Notices& notices() { return notices_; }
  recording::Quota& quota() { return quota_; }

  void Join(Ledger& ledger);
  void Leave(Ledger& ledger);
  // The user has asked the job to end: no process stays held back, and if the job does end, nobody
  // waits for a server that is away.
  void Interrupt();

  void EndIntake();
  bool intake_ended() const;
  // For `Retries`.
  std::optional<absl::Duration> Patience(bool process_waits) const;

  void Abort() { abort_.request_stop(); }
  std::stop_token abort() const { return abort_.get_token(); }

 private:
  const SessionOptions options_;
  const Connection* const connection_;
  Observer& observer_;
  Notices notices_;
  recording::Quota quota_;
  std::stop_source abort_;

  mutable std::mutex mutex_;  // guards what follows
  std::set<Ledger*> ledgers_;
  absl::Time interrupted_at_ = absl::InfinitePast();
  std::optional<absl::Time> intake_ended_at_;
};

}  // namespace opjudge
