#include "msprobe/config/config.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "msprobe/config/section.h"

namespace opjudge::msprobe {
namespace {

constexpr uint32_t kMaxRankOrStep = 1'000'000;
constexpr int kMaxPort = 65535;

// msprobe's own config.json has an object for each, of which only the chosen one counts.
constexpr auto kTasks = std::to_array<std::string_view>(
    {"run_ut", "acc_check", "statistics", "tensor", "free_benchmark", "overflow_check",
     "grad_probe", "structure", "exception_dump"});

Section SettingsOf(Section& top, std::string_view task) {
  for (const std::string_view other : kTasks) top.PassOver(other);
  return top.Child(task);
}

std::string Folder(Section& section, std::string_view key, std::string_view fallback) {
  std::string path = section.Text(key, fallback);
  if (std::error_code ignored; !path.empty() && !std::filesystem::is_directory(path, ignored)) {
    section.Refuse(key, "create or mount that folder, or name one that exists");
  }
  return path;
}

void NoteUnusedNetwork(Section& settings, std::string_view advice) {
  for (const char* key : {"host", "port", "tls_path"}) settings.NoteIfSet(key, advice);
}

void NoteUnusedRendezvous(Section& settings, std::string_view switch_key) {
  const std::string advice = absl::StrCat("set ", switch_key, " to true, or remove it");
  settings.NoteIfSet("nfs_path", advice);
  NoteUnusedNetwork(settings, advice);
}

// A server may ask for a free port with 0.
Rendezvous ReadRendezvous(Section& settings, int lowest_port) {
  Rendezvous rendezvous{.nfs_path = Folder(settings, "nfs_path", "")};
  if (!rendezvous.nfs_path.empty()) {
    NoteUnusedNetwork(settings, "the calls go through nfs_path");
    return rendezvous;
  }
  rendezvous.host = settings.Text("host");
  if (rendezvous.host.empty()) settings.Refuse("host", "give the server's address, or an nfs_path");
  rendezvous.port = settings.Integer("port", -1);
  if (rendezvous.port < lowest_port || rendezvous.port > kMaxPort) {
    settings.Refuse("port", "give the server's port, from 1 to 65535");
  }
  rendezvous.tls_path = settings.Text("tls_path", rendezvous.tls_path);
  return rendezvous;
}

void ReadChecking(Section top, CheckingConfig& config) {
  const std::string task = top.Text("task");
  if (task != "run_ut" && task != "acc_check") {
    top.Refuse("task", "give \"run_ut\" or \"acc_check\"; the other tasks are PrecisionDebugger's");
  }
  Section settings = SettingsOf(top, task);
  config.white_list = settings.Texts("white_list");
  config.black_list = settings.Texts("black_list");
  config.is_online = settings.Flag("is_online");
  if (config.is_online) {
    config.rendezvous = ReadRendezvous(settings, 0);
    for (const rapidjson::Value& rank : settings.List("rank_list")) {
      if (!rank.IsUint()) settings.Refuse("rank_list", "give whole numbers, such as [0, 1]");
      config.rank_list.push_back(rank.GetUint());
    }
    if (settings.Text("error_data_path", "./") != "./") {
      settings.NoteIfSet("error_data_path", "the summary has the command for each reproducer");
    }
  } else {
    config.error_data_path = Folder(settings, "error_data_path", "./");
    NoteUnusedRendezvous(settings, "is_online");
    // msprobe's own file has [0].
    if (const auto ranks = settings.List("rank_list"); ranks.Size() != 1 || ranks[0] != 0) {
      settings.NoteIfSet("rank_list", "set is_online to true, or remove it");
    }
  }
  settings.NoteTheRest();
  top.NoteIfSet("dump_path", "-api_info names the dump, and -o the folder for the results");
  for (const char* key : {"rank", "step"}) top.NoteIfSet(key, "set it on the training side");
  if (top.Text("level", "L1") != "L1") top.NoteIfSet("level", "the check is always of level L1");
  top.NoteTheRest();
}

TrainingConfig::Ranges ReadRanges(Section& top, std::string_view key) {
  TrainingConfig::Ranges ranges;
  for (const rapidjson::Value& item : top.List(key)) {
    auto& [first, last] = ranges.emplace_back();
    bool valid = item.IsUint();
    if (valid) {
      first = last = item.GetUint();
    } else if (item.IsString()) {
      const std::vector<std::string_view> ends =
          absl::StrSplit(std::string_view(item.GetString(), item.GetStringLength()), '-');
      valid = ends.size() <= 2 && absl::SimpleAtoi(ends.front(), &first) &&
              absl::SimpleAtoi(ends.back(), &last);
    }
    if (!valid || first > last || last > kMaxRankOrStep) {
      top.Refuse(key, "give numbers and rising ranges up to 1000000, such as [0, \"10-12\"]");
    }
  }
  return ranges;
}

std::string ReadPhase(Section& settings) {
  const std::vector<std::string> modes = settings.Texts("data_mode");
  const auto count = [&](std::string_view mode) { return std::ranges::count(modes, mode); };
  if (std::ssize(modes) == count("all")) return "";
  if (std::ssize(modes) !=
      count("forward") + count("backward") + count("input") + count("output")) {
    settings.Refuse("data_mode", "give \"all\" alone, or any of forward, backward, input, output");
  }
  if ((count("input") > 0) != (count("output") > 0)) {
    settings.Note("data_mode", "cannot leave out inputs or outputs; a replay needs both");
  }
  if ((count("forward") > 0) == (count("backward") > 0)) return "";
  return count("forward") > 0 ? "forward" : "backward";
}

void ReadDump(Section& settings, TrainingConfig& config) {
  config.phase = ReadPhase(settings);
  if (settings.Text("summary_mode", "statistics") != "statistics") {
    settings.NoteIfSet("summary_mode", "whole tensors are captured");
  }
  settings.NoteIfSet("file_format", "the calls go to a recording");
  settings.NoteIfSet("tensor_list", "whole tensors are captured for every call");
  config.online = settings.Flag("online_run_ut");
  if (!config.online) {
    NoteUnusedRendezvous(settings, "online_run_ut");
    settings.NoteIfSet("online_run_ut_recompute", "set online_run_ut to true, or remove it");
    return;
  }
  config.rendezvous = ReadRendezvous(settings, 1);
  if (settings.Flag("online_run_ut_recompute")) {
    if (config.phase == "backward") {
      settings.Refuse("data_mode", "add \"forward\", or set online_run_ut_recompute to false");
    }
    config.phase = "forward";
  }
}

void ReadFreeBenchmark(Section& settings, TrainingConfig& config) {
  config.pert_mode = settings.Choice("pert_mode", {"improve_precision", "add_noise", "bit_noise",
                                                   "change_value", "no_change", "to_cpu"});
  config.phase = settings.Choice("fuzz_stage", {"forward", "backward"});
  config.fix = settings.Choice("handler_type", {"check", "fix"}) == "fix";
  const bool on_cpu = config.pert_mode == "to_cpu";
  if (config.fix && !on_cpu && config.pert_mode != "improve_precision") {
    settings.Refuse("pert_mode", "with fix, give \"improve_precision\" or \"to_cpu\"");
  }
  if (settings.Choice("fuzz_device", {"npu", "cpu"}) == "cpu" && !on_cpu) {
    settings.Refuse("fuzz_device", "give \"npu\", or set pert_mode to \"to_cpu\"");
  }
  settings.Choice("fuzz_level", {"L1"});
  // The other two count only with it.
  settings.NoteIfSet("if_preheat", "the limits need no tuning, nor preheat_step and max_sample");
  for (const char* key : {"preheat_step", "max_sample"}) settings.Integer(key, 0);
}

void ReadTraining(Section top, TrainingConfig& config) {
  config.task = top.Text("task", "statistics");
  if (top.Text("task").empty()) top.Note("task", "is not given; it counts as \"statistics\"");
  if (config.task == "run_ut" || config.task == "acc_check") {
    top.Refuse("task", "give this file to `opjudge run_ut -config`, and the training its own");
  }
  top.Choice("task", {"statistics", "tensor", "free_benchmark", "overflow_check"});
  config.dump_path = top.Text("dump_path");
  if (config.dump_path.empty()) config.dump_path = "./dump_path";
  config.ranks = ReadRanges(top, "rank");
  config.steps = ReadRanges(top, "step");
  // Modules cannot be replayed, and "mix" is those together with the APIs.
  if (top.Choice("level", {"L1", "mix"}) == "mix")
    top.Note("level", "counts as L1; modules are not replayed");
  if (top.Text("risk_level", "ALL") != "ALL") {
    top.NoteIfSet("risk_level", "every operator that computes values is captured");
  }
  if (top.Flag("enable_dataloader")) {
    top.Refuse("enable_dataloader", "set it to false, and call start(), stop() and step()");
  }
  for (const char* key : {"seed", "is_deterministic"}) top.NoteIfSet(key, "call seed_all()");
  top.NoteIfSet("async_dump", "capture never synchronises the device");

  Section settings = SettingsOf(top, config.task);
  config.scope = settings.Texts("scope");
  if (!config.scope.empty() && config.scope.size() != 2) {
    settings.Refuse("scope",
                    "give none, or a first and a last such as Functional.linear.0.forward");
  }
  config.list = settings.Texts("list");
  if (config.task == "free_benchmark") {
    ReadFreeBenchmark(settings, config);
  } else if (config.task == "overflow_check") {
    settings.NoteIfSet("overflow_nums", "the training goes on, and every overflow is stored");
    if (settings.Text("check_mode", "all") != "all") {
      settings.NoteIfSet("check_mode", "every output is searched for NaN and infinity");
    }
  } else {
    ReadDump(settings, config);
  }
  settings.NoteTheRest();
  top.NoteTheRest();
}

template <typename Config>
absl::StatusOr<Config> Read(const std::string& path, std::string_view overrides,
                            void (*read)(Section, Config&)) {
  const auto line = [&](std::string_view text) {
    return absl::StrCat(path.empty() ? "the configuration" : path, ": ", text);
  };
  try {
    rapidjson::Document file = path.empty() ? ParseObject("{}") : ReadObject(path);
    rapidjson::Document changes = ParseObject(overrides);
    for (auto& [key, value] : changes.GetObject()) {
      file.RemoveMember(key);
      file.AddMember(key, value, file.GetAllocator());
    }
    Config config;
    read(Section(file, "", config.notes), config);
    for (std::string& note : config.notes) note = line(note);
    return config;
  } catch (const BadConfig& error) {
    return absl::InvalidArgumentError(line(error.what()));
  }
}

}  // namespace

std::string Rendezvous::Address() const {
  const bool is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
  return absl::StrCat(is_bare_ipv6 ? "[" : "", host, is_bare_ipv6 ? "]:" : ":", port);
}

absl::StatusOr<CheckingConfig> ReadCheckingConfig(const std::string& path) {
  return Read(path, "{}", ReadChecking);
}

absl::StatusOr<TrainingConfig> ReadTrainingConfig(const std::string& path,
                                                  std::string_view overrides) {
  return Read(path, overrides, ReadTraining);
}

}  // namespace opjudge::msprobe
