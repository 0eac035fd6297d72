// `opjudge submit`.
#pragma once

#include "CLI/App.hpp"

namespace opjudge {

void AddSubmitCommand(CLI::App& app, int& exit_status);

}  // namespace opjudge
