// Takes calls from the captured processes of this host and delivers them to a server, or records
// them.
//
//   Agent agent({.run = run}, connection, observer);
//   ... start processes that connect to agent.name(), and wait for them ...
//   agent.EndIntake();
//   while (!agent.AwaitDrained(absl::Seconds(1))) ShowProgress();
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "absl/time/time.h"
#include "client/transport/agent_state.h"
#include "client/transport/attendance.h"
#include "client/transport/connection.h"
#include "client/transport/observer.h"
#include "common/channel.h"

namespace opjudge {

// For one controlling thread.
class Agent {
 public:
  // The connection and the observer must outlive it. Throws std::system_error.
  Agent(SessionOptions options, const Connection& connection, Observer& observer);
  // Records all calls in `options.folder`.
  Agent(SessionOptions options, Observer& observer);
  ~Agent() { Abort(); }

  // For `Channel::Connect`.
  const std::string& name() const { return listener_.name(); }

  // How many captured processes may still send calls.
  int CountRunning();

  // What the agent has on the disk.
  uint64_t stored_bytes() { return state_.quota().used_bytes(); }

  // On Ctrl-C or the like. Safe from any thread.
  void Interrupt() { state_.Interrupt(); }

  // Accepts no further processes or calls. What was already sent is still delivered.
  void EndIntake();
  // After `EndIntake`: whether the observer has heard the end of each process by then, and the
  // agent has left the run.
  bool AwaitDrained(absl::Duration timeout);
  // Ends the intake, gives up on the verdicts that are missing, and waits until it is drained.
  // What is undelivered is still recorded.
  void Abort();

 private:
  struct Process {
    Channel channel;
    bool done = false;
    std::jthread thread;
  };

  bool remote() const { return state_.connection() && !state_.connection()->embedded(); }
  void AcceptProcesses();
  void Drain();

  AgentState state_;
  Attendance attendance_{state_};
  Listener listener_;

  std::mutex mutex_;  // guards `processes_` and `drained_`
  std::condition_variable progress_;
  std::list<Process> processes_;
  bool drained_ = false;
  std::jthread acceptor_;
  std::jthread drainer_;
};

}  // namespace opjudge
