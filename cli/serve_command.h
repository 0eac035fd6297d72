#pragma once

#include "cli/options.h"

namespace opjudge {

// `opjudge serve`. Returns the exit status.
int ServeCommand(const ServeOptions& options);

}  // namespace opjudge
