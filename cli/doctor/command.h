#pragma once

#include "CLI/App.hpp"

namespace opjudge {

void AddDoctorCommand(CLI::App& app, int& exit_status);

}  // namespace opjudge
