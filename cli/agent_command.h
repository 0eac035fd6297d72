// `opjudge agent`, which a `Judge` starts with a channel as descriptor 3. It answers there once,
// with "ok LISTENER RUN" or "error LINE", and serves until the channel ends. It prints nothing: a
// later error reaches the captured process through its ledger.
#pragma once

#include <string_view>

#include "cli/options.h"

namespace opjudge {

// Both return the exit status.
int AgentCommand(const JudgingOptions& options);
int RefuseAsAgent(std::string_view error);

}  // namespace opjudge
