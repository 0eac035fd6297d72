// The `opjudge` command: its flags, and which function each subcommand calls.
#include <malloc.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cli/agent_command.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "cli/offline/commands.h"
#include "cli/options.h"
#include "cli/run_command.h"
#include "cli/serve_command.h"
#include "common/selection.h"
#include "common/version.h"

namespace opjudge {
namespace {

void AddJudgingFlags(CLI::App& command, JudgingOptions& options) {
  command.add_option("--server", options.server, "A remote server (default: an embedded one)")
      ->type_name("HOST:PORT");
  AddTlsFlags(command, TlsRole::kClient, options.tls);
  command.add_option("--db", options.database, "Where the embedded server stores verdicts")
      ->type_name("PATH")
      ->capture_default_str();
  command
      .add_option("--run-id", options.run_id, "The run's name; hosts that share it form one run")
      ->type_name("NAME");
  command.add_option("--standard", options.standard, "The rule that turns metrics into verdicts")
      ->type_name("NAME")
      ->capture_default_str();
  command.add_option("--json", options.json, "Also write the verdicts here, one a line")
      ->type_name("FILE");
  AddWorkersFlag(command, options.workers);
  AddPluginFlag(command, options.plugins);
}

// CLI11's own `needs` and `excludes` would name the rule but not the cure.
void CheckJudgingFlags(const CLI::App& command, const JudgingOptions& options) {
  if (options.server.empty()) {
    if (command.count("--db") > 0 && options.database.empty()) {
      throw CLI::ValidationError("--db is empty; give it a path");
    }
    if (command.count("--server") + command.count("--tls") == 0) return;
    throw CLI::ValidationError(
        "no server is named; give --server HOST:PORT with --tls, or neither");
  }
  if (options.tls.folder.empty()) {
    throw CLI::ValidationError(
        "--server needs certificates; add --tls DIR, a folder made by `opjudge certs init`");
  }
  for (const char* flag : {"--db", "--workers", "--plugin"}) {
    if (command.count(flag) == 0) continue;
    throw CLI::ValidationError(
        absl::StrCat(flag, " has no effect with --server; give it to `opjudge serve` instead"));
  }
}

void AddSelectionFlags(CLI::App& command, std::string& selection) {
  constexpr char kGroup[] = "Choosing what to check";
  const auto add = [&](const std::string& name, const char* value, const char* help) {
    command.add_option("--" + name)
        ->description(help)
        ->type_name(value)
        ->group(kGroup)
        ->take_all()
        ->each([name, &selection](const std::string& text) {
          absl::StrAppend(&selection, name, "=", text, "\n");
        });
  };
  add("steps", "LIST", "Only these steps, such as 0,10-12");
  add("ranks", "LIST", "Only these ranks");
  add("ops", "GLOBS", "Only these operators, such as mm,'*norm*'");
  add("exclude-ops", "GLOBS", "Not these operators");
  add("modules", "GLOBS", "Only these modules and those inside them");
  add("exclude-modules", "GLOBS", "Not these modules nor those inside them");
  add("phase", "LIST", "Only these of forward, backward and optimizer");
  add("sample", "N", "Only the first N calls of each signature");
  command
      .add_flag_callback(
          "--include-cpu", [&selection] { selection += "include-cpu\n"; },
          "On a machine with an accelerator, also calls that do not touch it")
      ->group(kGroup);
}

void AddRun(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<RunOptions>();
  options->judging.database = kDefaultDatabase;
  CLI::App* run = app.add_subcommand("run", "Run a command and judge its PyTorch operator calls");
  AddJudgingFlags(*run, options->judging);
  run->add_flag("--fail-fast", options->fail_fast, "End the command once a call has failed");
  AddSelectionFlags(*run, options->selection);
  run->footer("The command comes last, after --, as in: opjudge run -- python train.py");
  // Unlike a positional option, this leaves words such as "[a,b]" and "--" as they are.
  run->prefix_command();
  run->callback([run, options, &exit_status] {
    CheckJudgingFlags(*run, options->judging);
    // Here, so that a mistake shows before the command starts.
    Selection::Parse(options->selection);
    options->command = run->remaining();
    if (!options->command.empty() && options->command.front() == "--") {
      options->command.erase(options->command.begin());
    } else if (!options->command.empty() && options->command.front().starts_with('-')) {
      throw CLI::ValidationError(absl::StrCat("there is no flag ", options->command.front()));
    }
    if (options->command.empty()) {
      throw CLI::ValidationError(
          "no command to run; name one, as in: opjudge run -- python train.py");
    }
    exit_status = RunCommand(*options);
  });
}

void AddAgent(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<JudgingOptions>();
  CLI::App* agent = app.add_subcommand("agent")->group("");
  AddJudgingFlags(*agent, *options);
  agent->callback([agent, options, &exit_status] {
    CheckJudgingFlags(*agent, *options);
    exit_status = AgentCommand(*options);
  });
}

std::string DescribeMisuse(const CLI::App& app, std::string_view problem) {
  absl::ConsumePrefix(&problem, "opjudge: ");
  if (absl::StrContains(problem, ';')) return std::string(problem);  // it has its cure
  const auto commands = app.get_subcommands();
  return absl::StrCat(problem, "; see `opjudge ",
                      commands.empty() ? "" : commands.front()->get_name() + " ", "--help`");
}

// Network buffers of about a MiB come and go all the time. By default glibc would return each to
// the system, and pay for its page faults again.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

int Main(int argc, char** argv) {
  KeepFreedMemory();
  int exit_status = 0;
  CLI::App app("Finds the PyTorch operator that computes the wrong result.", "opjudge");
  app.set_version_flag("--version", absl::StrCat("opjudge ", kVersion));
  app.require_subcommand(0, 1);
  AddRun(app, exit_status);
  AddServeCommand(app, exit_status);
  AddOfflineCommands(app, exit_status);
  AddAgent(app, exit_status);

  std::string error;
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("a subcommand");
    return exit_status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& misuse) {
    error = DescribeMisuse(app, misuse.what());
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  if (argc > 1 && std::string_view(argv[1]) == "agent") return RefuseAsAgent(error);
  Say(error);
  return kExitMisusedOrIncomplete;
}

}  // namespace
}  // namespace opjudge

int main(int argc, char** argv) { return opjudge::Main(argc, argv); }
