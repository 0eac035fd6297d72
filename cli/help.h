#pragma once

#include "CLI/App.hpp"

namespace opjudge {

// Ends each command's --help with examples. Call it once all commands have been added.
void AddExamples(CLI::App& app);

}  // namespace opjudge
