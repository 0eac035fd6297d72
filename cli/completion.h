#pragma once

#include "CLI/App.hpp"

namespace opjudge {

// `completion SHELL`, and the hidden `complete` that its scripts ask at each Tab.
void AddCompletionCommands(CLI::App& app);

}  // namespace opjudge
