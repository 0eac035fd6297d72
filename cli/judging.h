#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/findings.h"
#include "cli/options.h"
#include "cli/server_link.h"
#include "client/transport/agent.h"

namespace opjudge {

// Of the folders that agents make in the one that --spill names.
inline constexpr std::string_view kSpillPrefix = "opjudge-spill-";

// An agent with an open run, or with a recording.
class Judging {
 public:
  // Fails on all that can be known to be wrong before the first call.
  static absl::StatusOr<std::unique_ptr<Judging>> Start(const JudgingOptions& options,
                                                        const std::string& command,
                                                        const Findings::Listener& listener = {});

  const std::string& run() const { return session_.run; }
  Agent& agent() { return *agent_; }
  bool may_spill() const { return MaySpill(session_); }
  const Findings& findings() const { return *findings_; }

  // Once the agent has drained: says how to submit what it has left on the disk, if anything.
  void AdviseOnRecording() const;

 private:
  Judging() = default;

  absl::Status StartRecording(const JudgingOptions& options);
  absl::Status StartDelivering(const JudgingOptions& options, const Findings::Listener& listener);

  SessionOptions session_;
  // Each uses those before it.
  std::unique_ptr<Findings> findings_;
  std::unique_ptr<ServerLink> link_;
  std::optional<Agent> agent_;
};

}  // namespace opjudge
