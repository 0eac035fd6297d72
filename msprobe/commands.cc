#include "msprobe/commands.h"

#include "CLI/CLI.hpp"
#include "msprobe/online/settings_command.h"

namespace opjudge {

void AddMsprobeCommands(CLI::App& app, int& exit_status) {
  // No command inherits `allow_non_standard_option_names`, so each sets it for itself.
  // msprobe took this before the command's name until 2025.
  app.add_option("-f,--framework")->check(CLI::IsMember({"pytorch"}))->group("");
  msprobe::AddSettingsCommand(app, exit_status);
}

}  // namespace opjudge
