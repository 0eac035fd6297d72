#pragma once

#include "CLI/App.hpp"
#include "cli/options.h"

namespace opjudge {

void AddDeliveryFlags(CLI::App& command, DeliveryOptions& options);
// Those too.
void AddJudgingFlags(CLI::App& command, JudgingOptions& options);

// For the flags of either: adds what the environment says. Throws CLI::ValidationError where they
// do not go together.
void SettleDeliveryFlags(const CLI::App& command, DeliveryOptions& options);

}  // namespace opjudge
