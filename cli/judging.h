#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/findings.h"
#include "cli/options.h"
#include "client/transport/agent.h"
#include "client/transport/connection.h"
#include "server/service/server.h"
#include "server/sink/sink.h"

namespace opjudge {

// An agent with an open run, and the embedded server behind it if no other was named.
class Judging {
 public:
  // Fails on all that can be known to be wrong before the first call.
  static absl::StatusOr<std::unique_ptr<Judging>> Start(const JudgingOptions& options,
                                                        const std::string& command);

  const std::string& run() const { return run_; }
  Agent& agent() { return *agent_; }
  const Findings& findings() const { return *findings_; }

 private:
  Judging() = default;

  absl::Status ConnectRemote(const JudgingOptions& options);
  absl::Status ConnectEmbedded(const JudgingOptions& options);

  // Each uses those before it.
  std::unique_ptr<Findings> findings_;
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<Server> server_;
  std::optional<Connection> connection_;
  std::string run_;
  std::optional<Agent> agent_;
};

}  // namespace opjudge
