#include "msprobe/offline/accuracy_check.h"

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/shell.h"
#include "common/text.h"
#include "msprobe/csv/output_folder.h"
#include "msprobe/csv/tables.h"
#include "msprobe/offline/api_result.h"
#include "msprobe/offline/error_data.h"
#include "msprobe/offline/totals.h"

namespace opjudge::msprobe {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<Job>> Plan(const AccuracyCheck& check, const Dump& dump) {
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Job> jobs,
      PlanJobs(dump, {check.config.white_list, check.config.black_list, check.drop_repeats}));
  if (check.drop_repeats) {
    Say(absl::StrCat("repeats that -f drops: ", FormatCount(dump.apis.size() - jobs.size())));
  }
  return jobs;
}

// Drops the jobs that have a row. Those rows count, lest a check pass by being interrupted.
absl::StatusOr<Tables> Resume(const fs::path& result_file, const Dump& dump, std::vector<Job>& jobs,
                              Totals& totals) {
  // By the names as a cell shows them.
  absl::flat_hash_map<std::string, bool> has_row;
  for (const DumpedApi& api : dump.apis) has_row[Printable(api.name)] = false;
  const auto note_row = [&](const ApiResult& api) {
    const auto found = has_row.find(api.name);
    if (found == has_row.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the row is for ", api.name,
                       ", which this dump lacks; resume with the dump that it was made from"));
    }
    found->second = true;
    totals.AddEarlier(api);
    return absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(Tables tables, Tables::Resume(result_file, note_row));
  std::erase_if(jobs, [&](const Job& job) { return has_row.at(Printable(job.api->name)); });
  return tables;
}

// The server opens its database before the tables exist, so that a refusal leaves none behind.
absl::Status PlaceDatabase(AccuracyCheck& check) {
  DeliveryOptions& delivery = check.replay.judging.delivery;
  if (!delivery.server.empty() || !delivery.database.empty()) return absl::OkStatus();
  const fs::path folder =
      check.resumed.empty() ? fs::path(check.out_path) : fs::path(check.resumed).parent_path();
  delivery.database = (folder / kDefaultDatabase).lexically_normal();
  return MakeOutputFolder(folder);
}

// Prints the end of the summary, and returns the exit status. `gaps` are those that `totals` and
// the replay's `status` do not tell.
int Conclude(std::vector<std::string> gaps, const Totals& totals, const absl::Status& status,
             const Tables& tables) {
  for (std::string& gap : totals.Gaps()) gaps.push_back(std::move(gap));
  if (!status.ok()) {
    gaps.emplace_back(status.message());
    gaps.push_back(absl::StrCat("to go on, add: -csv_path ",
                                ShellCommand(std::array{tables.result_path().native()})));
  } else if (totals.judged() == 0) {
    gaps.emplace_back("no API was judged; see the reasons in the result file");
  }
  for (const std::string& gap : gaps) Say("incomplete: " + gap);
  Say("APIs: " + totals.Describe());
  Say(absl::StrCat("the results are in ", tables.result_path().native(), " and ",
                   tables.details_path().native()));
  if (totals.failed() > 0) return kExitCallFailed;
  return gaps.empty() ? 0 : kExitMisusedOrIncomplete;
}

absl::StatusOr<int> Check(AccuracyCheck& check) {
  const absl::Time started = absl::Now();
  std::optional<ErrorData> error_data;
  if (check.save_error_data) {
    ABSL_ASSIGN_OR_RETURN(error_data, ErrorData::In(check.config.error_data_path, started));
  }
  ABSL_ASSIGN_OR_RETURN(const Dump dump, Dump::Read(check.dump));
  ABSL_ASSIGN_OR_RETURN(std::vector<Job> jobs, Plan(check, dump));
  Totals totals;
  std::optional<Tables> tables;
  if (!check.resumed.empty()) {
    ABSL_ASSIGN_OR_RETURN(tables, Resume(check.resumed, dump, jobs, totals));
  }
  ABSL_RETURN_IF_ERROR(PlaceDatabase(check));
  const std::array<std::string, 4> command = {"opjudge", "run_ut", "-api_info", check.dump};
  ABSL_ASSIGN_OR_RETURN(const auto replay, Replay::Start(check.replay, ShellCommand(command)));
  if (!tables) {
    ABSL_ASSIGN_OR_RETURN(tables, Tables::Create(check.out_path, started));
  }

  const auto write_rows = [&](std::span<const Outcome> outcomes) -> absl::Status {
    for (const Outcome& outcome : outcomes) {
      const ApiResult result = ResultOf(outcome);
      ABSL_RETURN_IF_ERROR(tables->Append(result));
      totals.Add(result);
      if (error_data) error_data->Note(outcome);
    }
    return tables->Flush();
  };
  const absl::Status status = replay->Run(dump, jobs, write_rows);

  const Findings& findings = replay->judging().findings();
  if (findings.summary().calls() > 0) findings.Conclude(replay->judging().run());
  std::vector<std::string> gaps = dump.gaps;
  if (error_data) {
    const DeliveryOptions& delivery = check.replay.judging.delivery;
    const absl::Status saved =
        error_data->Write({delivery.database, delivery.server, delivery.tls});
    if (!saved.ok()) gaps.emplace_back(saved.message());
  }
  return Conclude(std::move(gaps), totals, status, *tables);
}

}  // namespace

int CheckAccuracy(AccuracyCheck check) {
  const absl::StatusOr<int> exit_status = Check(check);
  return exit_status.ok() ? *exit_status : Fail(exit_status.status());
}

}  // namespace opjudge::msprobe
