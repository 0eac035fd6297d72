// The hidden command from which `PrecisionDebugger` has its settings, as JSON.
#pragma once

#include "CLI/App.hpp"

namespace opjudge::msprobe {

void AddSettingsCommand(CLI::App& app, int& exit_status);

}  // namespace opjudge::msprobe
