#include "msprobe/replay_commands.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "cli/judging_flags.h"
#include "cli/messages.h"
#include "msprobe/offline/accuracy_check.h"
#include "msprobe/offline/overflow_check.h"
#include "msprobe/online/serve.h"

namespace opjudge::msprobe {
namespace {

constexpr int kDefaultSplits = 8;
constexpr int kMaxSplits = 64;

struct CheckFlags {
  AccuracyCheck check;
  std::string config_path;
};

// Returns -api_info.
CLI::Option* AddReplayFlags(CLI::App& command, std::string& dump, ReplayOptions& options) {
  command.allow_non_standard_option_names();
  CLI::Option* api_info =
      command.add_option("-api_info,--api_info_file", dump, "The dump.json of one step and rank")
          ->type_name("FILE");
  command.add_option("-d,--device", options.devices, "The devices' ids (default: 0)")
      ->type_name("ID")
      ->check(CLI::NonNegativeNumber.description(""));
  AddJudgingFlags(command, options.judging);
  // The rows need verdicts.
  command.remove_option(command.get_option("--record"));
  return api_info;
}

void SettleReplayFlags(const CLI::App& command, ReplayOptions& options) {
  SettleDeliveryFlags(command, options.judging.delivery);
  if (std::set(options.devices.begin(), options.devices.end()).size() < options.devices.size()) {
    throw CLI::ValidationError("-d names a device twice; give each id once");
  }
}

// Calls that opjudge has captured have their results, and need no device.
int CheckCaptured(const CLI::App& command, const AccuracyCheck& check,
                  std::filesystem::path recording) {
  constexpr auto kUsed = std::to_array<std::string_view>(
      {"--api_info_file", "--config_path", "--out_path", "--standard", "--passphrase-file"});
  for (const CLI::Option* flag : command.get_options()) {
    if (flag->count() > 0 && !std::ranges::contains(kUsed, flag->get_name())) {
      Say(absl::StrCat(flag->get_name(), " has no effect on captured calls"));
    }
  }
  return CheckCapturedCalls({.config = check.config,
                             .recording = std::move(recording),
                             .out_path = check.out_path,
                             .standard = check.replay.judging.standard,
                             .passphrase_file = check.replay.judging.delivery.tls.passphrase_file});
}

int RunCheck(const CLI::App& command, CheckFlags& flags) {
  AccuracyCheck& check = flags.check;
  if (command.count("--config_path") > 0) {
    absl::StatusOr<CheckingConfig> config = ReadCheckingConfig(flags.config_path);
    if (!config.ok()) return Fail(config.status());
    check.config = *std::move(config);
    for (const std::string& note : check.config.notes) Say(note);
  }
  if (check.config.is_online) {
    if (!check.dump.empty()) Say("-api_info has no effect, as is_online is set");
    return CheckCaptured(command, check, {});
  }
  if (check.dump.empty()) {
    throw CLI::ValidationError(
        "no dump is named; give -api_info a dump.json, or -config a file that sets is_online");
  }
  if (auto recording = FindRecording(check.dump)) return CheckCaptured(command, check, *recording);
  SettleReplayFlags(command, check.replay);
  return CheckAccuracy(std::move(check));
}

void AddCheck(CLI::App& app, std::string_view prefix, int& exit_status) {
  const bool is_multi = !prefix.empty();
  const auto flags = std::make_shared<CheckFlags>();
  AccuracyCheck& check = flags->check;
  check.replay.judging.standard = "msprobe";
  CLI::App* command = app.add_subcommand(
      absl::StrCat(prefix, "run_ut"),
      is_multi ? "The same, in several processes and on several devices"
               : "Replay an msprobe dump on this device, or serve msprobe's online check");
  command->alias(absl::StrCat(prefix, "acc_check"));
  AddReplayFlags(*command, check.dump, check.replay);
  command->add_option("-o,--out_path", check.out_path, "The folder for the two CSV files")
      ->type_name("DIR")
      ->capture_default_str();
  command->add_option("-config,--config_path", flags->config_path, "msprobe's config.json")
      ->type_name("FILE");
  command->add_option("-csv_path,--result_csv_path", check.resumed, "Go on with this result file")
      ->type_name("CSV");
  command->add_flag("-f,--filter_api", check.drop_repeats,
                    "Drop calls that differ from an earlier one only in their tensors' values");
  command->add_flag("-save_error_data,--save_error_data", check.save_error_data,
                    "Write reproducers of the APIs that fail");
  command->add_flag("-j,--jit_compile", check.replay.jit_compile, "Turn on an NPU's compiler");
  if (is_multi) {
    check.replay.drivers = kDefaultSplits;
    command->add_option("-n,--num_splits", check.replay.drivers, "How many processes replay")
        ->type_name("N")
        ->check(CLI::Range(1, kMaxSplits).description(""))
        ->capture_default_str();
  }
  command->callback([command, flags, &exit_status] { exit_status = RunCheck(*command, *flags); });
}

void AddOverflowCheck(CLI::App& app, int& exit_status) {
  const auto flags = std::make_shared<std::pair<std::string, ReplayOptions>>();
  auto& [dump, options] = *flags;
  CLI::App* command = app.add_subcommand(
      "run_overflow_check", "Replay an msprobe dump, and tell normal overflow from abnormal");
  AddReplayFlags(*command, dump, options)->required();
  command->add_option("-j,--jit_compile", options.jit_compile, "Whether an NPU's compiler is on")
      ->type_name("BOOL");
  command->callback([command, flags, &exit_status] {
    SettleReplayFlags(*command, flags->second);
    exit_status = CheckOverflow(flags->first, flags->second);
  });
}

}  // namespace

void AddReplayCommands(CLI::App& app, int& exit_status) {
  AddCheck(app, "", exit_status);
  AddCheck(app, "multi_", exit_status);
  AddOverflowCheck(app, exit_status);
}

}  // namespace opjudge::msprobe
