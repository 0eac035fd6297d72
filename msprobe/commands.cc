#include "msprobe/commands.h"

#include <memory>

#include "CLI/CLI.hpp"
#include "msprobe/csv/compare.h"
#include "msprobe/online/settings_command.h"
#include "msprobe/replay_commands.h"

namespace opjudge {
namespace {

void AddCompareCommand(CLI::App& app, int& exit_status) {
  CLI::App* command = app.add_subcommand(
      "api_precision_compare", "Give msprobe's three-way verdict on two devices' details files");
  command->allow_non_standard_option_names();
  const auto options = std::make_shared<msprobe::CompareOptions>();
  command
      ->add_option("-npu,--npu_csv_path", options->device_file,
                   "The details of the device under test")
      ->type_name("CSV")
      ->required();
  command
      ->add_option("-gpu,--gpu_csv_path", options->peer_file, "The details of the trusted device")
      ->type_name("CSV")
      ->required();
  command->add_option("-o,--out_path", options->folder, "The folder for the two CSV files")
      ->type_name("DIR")
      ->capture_default_str();
  command->callback([options, &exit_status] { exit_status = msprobe::CompareDetails(*options); });
}

}  // namespace

void AddMsprobeCommands(CLI::App& app, int& exit_status) {
  // msprobe took this before the command's name until 2025.
  app.add_option("-f,--framework")
      ->each([](const std::string& name) {
        if (name != "pytorch")
          throw CLI::ValidationError("only PyTorch is supported; give -f pytorch, or no -f");
      })
      ->group("");
  msprobe::AddReplayCommands(app, exit_status);
  AddCompareCommand(app, exit_status);
  msprobe::AddSettingsCommand(app, exit_status);
}

}  // namespace opjudge
