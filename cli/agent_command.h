// `opjudge agent`, which a `Judge` starts with a channel as descriptor 3. It answers there once,
// with "ok LISTENER RUN" or "error LINE", and serves until the channel ends. A later error
// reaches the captured process through its ledger; the agent prints only where it leaves a
// recording.
#pragma once

#include <string_view>

#include "CLI/App.hpp"

namespace opjudge {

void AddAgentCommand(CLI::App& app, int& exit_status);

// Returns the exit status.
int RefuseAsAgent(std::string_view error);

}  // namespace opjudge
