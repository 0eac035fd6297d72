// `run_ut`, `acc_check`, their `multi_` forms, and `run_overflow_check`.
#pragma once

#include "CLI/App.hpp"

namespace opjudge::msprobe {

void AddReplayCommands(CLI::App& app, int& exit_status);

}  // namespace opjudge::msprobe
