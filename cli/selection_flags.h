#pragma once

#include <string>

#include "CLI/App.hpp"

namespace opjudge {

// They fill `selection` as Selection::Parse reads it.
void AddSelectionFlags(CLI::App& command, std::string& selection);

}  // namespace opjudge
