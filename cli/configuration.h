// A file that says what flags would.
#pragma once

#include <string>

#include "CLI/App.hpp"

namespace opjudge {

// Gives each flag of `command` that the command line left out its value from the file, whose lines
// are TOML's NAME = VALUE. Throws CLI::ParseError.
void ApplyConfiguration(const std::string& path, CLI::App& command);

}  // namespace opjudge
