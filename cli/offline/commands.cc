#include "cli/offline/commands.h"

#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "cli/flags.h"
#include "cli/offline/certs.h"
#include "cli/offline/report.h"
#include "cli/offline/repro.h"
#include "cli/offline/runs.h"
#include "cli/offline/status.h"
#include "server/report/text.h"

namespace opjudge {
namespace {

// Reports how a command ended, and gives the exit status.
int Finish(absl::Status status) {
  if (status.ok() && !std::cout.flush()) {
    status = absl::DataLossError("cannot write to standard output; check where it leads");
  }
  if (status.ok()) return 0;
  std::cerr << "opjudge: " << Printable(status.message()) << '\n';
  return 2;
}

bool WantsColour() {
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) == 1 && (no_colour == nullptr || *no_colour == '\0');
}

std::string RejectEmpty(const std::string& path) { return path.empty() ? "it is empty" : ""; }

void AddServerFlags(CLI::App& command, Source& source, const char* help) {
  CLI::Option* server = command.add_option("--server", source.server, help)
                            ->type_name("HOST:PORT")
                            ->check(RejectEmpty);
  CLI::Option* tls = AddTlsFlags(command, TlsRole::kClient, source.tls);
  server->needs(tls);
  tls->needs(server);
}

void AddSourceFlags(CLI::App& command, Source& source) {
  source.database = kDefaultDatabase;
  AddServerFlags(command, source, "Ask this server instead");
  command.add_option("--db", source.database, "The database that `run` or `serve` wrote")
      ->type_name("PATH")
      ->check(RejectEmpty)
      ->excludes("--server")
      ->capture_default_str();
}

void AddStatus(CLI::App& app, int& exit_status) {
  CLI::App* status = app.add_subcommand("status", "Show what a server is doing");
  const auto source = std::make_shared<Source>();
  AddServerFlags(*status, *source, "The server");
  status->get_option("--server")->required();
  status->callback(
      [source, &exit_status] { exit_status = Finish(ShowStatus(*source, std::cout)); });
}

void AddRuns(CLI::App& app, int& exit_status) {
  CLI::App* runs = app.add_subcommand("runs", "List the stored runs, oldest first");
  const auto source = std::make_shared<Source>();
  AddSourceFlags(*runs, *source);
  runs->callback([source, &exit_status] { exit_status = Finish(ListRuns(*source, std::cout)); });
}

void AddReport(CLI::App& app, int& exit_status) {
  CLI::App* report = app.add_subcommand("report", "Show what a stored run found");
  const auto options = std::make_shared<ReportOptions>();
  report->add_option("RUN", options->run, "The run's NAME, or OWNER/NAME (default: the latest run)")
      ->type_name("");
  AddSourceFlags(*report, options->source);
  report
      ->add_option("--against", options->against,
                   "Show which findings are new or gone since this run")
      ->type_name("RUN")
      ->check(RejectEmpty);
  report
      ->add_option("--format", options->format,
                   "text, json (with every verdict), html, junit or msprobe")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"text", "json", "html", "junit", "msprobe"}).description(""))
      ->capture_default_str();
  report
      ->add_option("--out", options->out,
                   "Write to this file instead of standard output; for msprobe, to this folder")
      ->type_name("PATH")
      ->check(RejectEmpty);
  report->callback([options, &exit_status] {
    options->colour = WantsColour();
    exit_status = Finish(Report(*options, std::cout));
  });
}

void AddRepro(CLI::App& app, int& exit_status) {
  CLI::App* repro = app.add_subcommand("repro", "Write a script that reproduces a failing call");
  const auto options = std::make_shared<ReproOptions>();
  repro->add_option("CALL", options->call, "The call's id, as the report shows it")
      ->type_name("")
      ->required();
  AddSourceFlags(*repro, options->source);
  repro->add_option("--out", options->folder, "The folder for repro.py and its tensors")
      ->type_name("DIR")
      ->check(RejectEmpty)
      ->required();
  repro->callback(
      [options, &exit_status] { exit_status = Finish(WriteReproducer(*options, std::cout)); });
}

}  // namespace

void AddOfflineCommands(CLI::App& app, int& exit_status) {
  AddCertsCommand(app,
                  [&exit_status](const absl::Status& status) { exit_status = Finish(status); });
  AddRuns(app, exit_status);
  AddReport(app, exit_status);
  AddRepro(app, exit_status);
  AddStatus(app, exit_status);
}

}  // namespace opjudge
