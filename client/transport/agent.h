// Takes calls from the captured processes of this host and delivers them to a server.
//
//   Agent agent({.run = run}, connection, observer);
//   ... start processes that connect to agent.name(), and wait for them ...
//   agent.EndIntake();
//   while (!agent.AwaitDrained(absl::Seconds(1))) ShowProgress();
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/time/time.h"
#include "client/transport/connection.h"
#include "client/transport/observer.h"
#include "client/transport/session.h"
#include "common/channel.h"

namespace opjudge {

// For one controlling thread.
class Agent {
 public:
  // The connection and the observer must outlive it. Throws std::system_error.
  Agent(SessionOptions options, const Connection& connection, Observer& observer);
  ~Agent() { Abort(); }

  // For `Channel::Connect`.
  const std::string& name() const { return listener_.name(); }

  // How many captured processes may still send calls.
  int CountRunning();

  // Accepts no further processes or calls. What was already sent is still delivered.
  void EndIntake();
  // After `EndIntake`: whether the observer has heard the end of each process by then.
  bool AwaitDrained(absl::Duration timeout);
  // Ends the intake, gives up on the verdicts that are missing, and waits until it is drained.
  void Abort();

 private:
  struct Process {
    Channel channel;
    bool done = false;
    std::jthread thread;
  };

  void AcceptProcesses();

  const SessionOptions options_;
  const Connection& connection_;
  Observer& observer_;
  Listener listener_;
  std::stop_source abort_;

  std::mutex mutex_;  // guards `processes_`
  std::condition_variable process_done_;
  std::list<Process> processes_;
  std::jthread acceptor_;
};

}  // namespace opjudge
