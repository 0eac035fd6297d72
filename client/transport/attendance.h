#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "client/transport/agent_state.h"
#include "client/transport/stream.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

// The agent as a client of its run on a remote server, without calls. The store knows only the
// processes that have reached it, so this client keeps the run incomplete until all have.
// Safe to call from many threads.
class Attendance {
 public:
  // What has become of a process, from best to worst.
  enum class Fate : uint8_t { kDelivered, kKept, kLost };

  explicit Attendance(AgentState& agent);

  // Whether the id is that of such a client. These ids sort after those of processes.
  static bool IsItsId(std::string_view client);

  // Tries once, unless the server has already heard.
  void Announce();
  // For a server that may have lost the run.
  absl::Status OpenRunAgain();

  void Note(Fate fate);
  // After the last process: closes this client, or leaves its end in the spill for `submit`.
  void End();

 private:
  Stream::Outcome Send(std::optional<v1::Account> account) const;
  bool Close() const;

  AgentState& agent_;
  const v1::Hello hello_;
  std::atomic<bool> announced_ = false;

  std::mutex mutex_;
  std::optional<Fate> worst_;
};

}  // namespace opjudge
