// The `opjudge` command: its subcommands, and how it reports misuse.
#include <malloc.h>

#include <exception>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cli/agent_command.h"
#include "cli/completion.h"
#include "cli/doctor/command.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/offline/commands.h"
#include "cli/run_command.h"
#include "cli/serve_command.h"
#include "cli/submit_command.h"
#include "common/version.h"
#include "msprobe/commands.h"
#include "msprobe/report_format.h"
#include "openssl/crypto.h"

namespace opjudge {
namespace {

std::string DescribeMisuse(const CLI::App& app, std::string_view problem) {
  absl::ConsumePrefix(&problem, "opjudge: ");
  if (problem.contains(';')) return std::string(problem);  // it has its cure
  const auto commands = app.get_subcommands();
  return absl::StrCat(problem, "; see `opjudge ",
                      commands.empty() ? "" : commands.front()->get_name() + " ", "--help`");
}

// Network buffers of about a MiB come and go all the time. By default glibc would return each to
// the system, and pay for its page faults again.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Each arena keeps that much, and new threads would spread over eight of them for each core.
  mallopt(M_ARENA_MAX, 2);
}

int Main(int argc, char** argv) {
  KeepFreedMemory();
  // gRPC's threads may still use OpenSSL while the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  int exit_status = 0;
  CLI::App app("Finds the PyTorch operator that computes the wrong result.", "opjudge");
  app.set_version_flag("--version", absl::StrCat("opjudge ", kVersion));
  app.require_subcommand(0, 1);
  AddRunCommand(app, exit_status);
  AddSubmitCommand(app, exit_status);
  AddServeCommand(app, exit_status);
  AddOfflineCommands(app, exit_status, {msprobe::kReportFormat});
  AddDoctorCommand(app, exit_status);
  AddCompletionCommands(app);
  AddAgentCommand(app, exit_status);
  AddMsprobeCommands(app, exit_status);
  AddExamples(app);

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
