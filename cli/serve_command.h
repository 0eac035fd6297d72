// `opjudge serve`.
#pragma once

#include "CLI/App.hpp"

namespace opjudge {

void AddServeCommand(CLI::App& app, int& exit_status);

}  // namespace opjudge
