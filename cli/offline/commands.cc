#include "cli/offline/commands.h"

#include <unistd.h>

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "cli/offline/certs.h"
#include "cli/offline/repro.h"
#include "cli/offline/runs.h"
#include "cli/offline/status.h"
#include "cli/terminal.h"

namespace opjudge {
namespace {

// Reports how a command ended, and gives the exit status.
int Finish(absl::Status status) {
  if (status.ok() && !std::cout.flush()) {
    status = absl::DataLossError("cannot write to standard output; check where it leads");
  }
  return status.ok() ? 0 : Fail(status);
}

void AddSourceFlags(CLI::App& command, Source& source) {
  source.database = kDefaultDatabase;
  AddServerFlags(command, source.server, source.tls, "Ask this server", "read --db");
  command.add_option("--db", source.database, "The database that `run` or `serve` wrote")
      ->type_name("PATH|URL")
      ->check(RejectEmpty)
      ->excludes("--server")
      ->capture_default_str();
}

void AddStatus(CLI::App& app, int& exit_status) {
  CLI::App* status = app.add_subcommand("status", "Show what a server is doing");
  const auto source = std::make_shared<Source>();
  AddServerFlags(*status, source->server, source->tls, "The server");
  status->callback([status, source, &exit_status] {
    ChooseServer(*status, source->server, source->tls);
    if (source->server.empty()) throw CLI::RequiredError("--server");
    exit_status = Finish(ShowStatus(*source, std::cout));
  });
}

void AddRuns(CLI::App& app, int& exit_status) {
  CLI::App* runs = app.add_subcommand("runs", "List the stored runs, oldest first");
  const auto source = std::make_shared<Source>();
  AddSourceFlags(*runs, *source);
  runs->callback([runs, source, &exit_status] {
    ChooseServer(*runs, source->server, source->tls);
    exit_status = Finish(ListRuns(*source, std::cout));
  });
}

void AddReport(CLI::App& app, int& exit_status, const std::vector<ReportFormat>& more_formats) {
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
  std::vector<ReportFormat> formats = OwnReportFormats();
  formats.insert(formats.end(), more_formats.begin(), more_formats.end());
  std::vector<std::string> names;
  std::string out_help = "Write to this file instead of standard output";
  for (const ReportFormat& format : formats) {
    names.emplace_back(format.name);
    if (format.fills_folder) absl::StrAppend(&out_help, "; for ", format.name, ", to this folder");
  }
  report->add_option("--format", options->format, "Only json has every verdict")
      ->type_name(absl::StrJoin(names, "|"))
      ->check(CLI::IsMember(names).description(""))
      ->capture_default_str();
  report->add_option("--out", options->out, out_help)->type_name("PATH")->check(RejectEmpty);
  report->callback([report, options, formats, &exit_status] {
    ChooseServer(*report, options->source.server, options->source.tls);
    options->colour = WantsColour(STDOUT_FILENO);
    exit_status = Finish(Report(*options, std::cout, formats));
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
  repro->callback([repro, options, &exit_status] {
    ChooseServer(*repro, options->source.server, options->source.tls);
    exit_status = Finish(WriteReproducer(*options, std::cout));
  });
}

}  // namespace

void AddOfflineCommands(CLI::App& app, int& exit_status,
                        const std::vector<ReportFormat>& more_formats) {
  AddCertsCommand(app,
                  [&exit_status](const absl::Status& status) { exit_status = Finish(status); });
  AddRuns(app, exit_status);
  AddReport(app, exit_status, more_formats);
  AddRepro(app, exit_status);
  AddStatus(app, exit_status);
}

}  // namespace opjudge
