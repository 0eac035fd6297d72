#pragma once

#include "cli/options.h"

namespace opjudge {

// `opjudge run`. Returns the exit status.
int RunCommand(const RunOptions& options);

}  // namespace opjudge
