// An agent that a `Judge` starts for itself.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/channel.h"

namespace opjudge {

// The agent also ends when this process dies, once it has delivered what it holds.
class AgentProcess {
 public:
  // Runs `command`, which is `opjudge agent` with its flags, and waits until it has reached its
  // server. Throws std::runtime_error with the agent's own message.
  explicit AgentProcess(const std::vector<std::string>& command);
  AgentProcess(const AgentProcess&) = delete;
  AgentProcess& operator=(const AgentProcess&) = delete;
  // Waits for the agent's end.
  ~AgentProcess();

  const std::string& name() const { return name_; }
  const std::string& run() const { return run_; }

 private:
  void Stop();

  uint64_t fork_generation_;
  pid_t pid_ = -1;
  std::optional<Channel> lifeline_;
  std::string name_;
  std::string run_;
};

}  // namespace opjudge
