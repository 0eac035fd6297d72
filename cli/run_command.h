// `opjudge run`.
#pragma once

#include "CLI/App.hpp"

namespace opjudge {

void AddRunCommand(CLI::App& app, int& exit_status);

}  // namespace opjudge
