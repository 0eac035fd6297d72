// The flags of `opjudge serve` for what clients may take of a server.
#pragma once

#include "CLI/App.hpp"
#include "server/service/budget.h"

namespace opjudge {

void AddLimitFlags(CLI::App& serve, BlobLimits& limits);

}  // namespace opjudge
