#include "msprobe/offline/accuracy_check.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/shell.h"
#include "msprobe/csv/columns.h"
#include "msprobe/csv/csv_reader.h"
#include "msprobe/csv/tables.h"
#include "msprobe/offline/api_result.h"
#include "msprobe/offline/error_data.h"
#include "server/report/text.h"

namespace opjudge::msprobe {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownGaps = 5;

// Counts each API once, by the graver of its directions.
struct Totals {
  void Add(v1::Status forward, v1::Status backward) {
    const auto has = [&](v1::Status status) { return forward == status || backward == status; };
    if (has(v1::STATUS_FAIL)) {
      ++failed;
    } else if (has(v1::STATUS_WARN)) {
      ++warned;
    } else {
      ++(forward == v1::STATUS_PASS ? passed : skipped);
    }
  }

  uint64_t judged() const { return passed + warned + failed; }

  uint64_t passed = 0;
  uint64_t warned = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  uint64_t unchecked_earlier = 0;
};

v1::Status StatusOf(std::string_view word) {
  for (const v1::Status status : {v1::STATUS_PASS, v1::STATUS_WARN, v1::STATUS_FAIL}) {
    if (absl::EqualsIgnoreCase(word, StatusWord(status))) return status;
  }
  return v1::STATUS_SKIP;
}

// Drops the jobs that have a row. Those rows count, lest a check pass by being interrupted.
absl::StatusOr<Tables> Resume(const fs::path& result_file, const Dump& dump, std::vector<Job>& jobs,
                              Totals& totals) {
  absl::flat_hash_set<std::string> checked;
  ABSL_ASSIGN_OR_RETURN(Tables tables, Tables::Resume(result_file, checked));
  std::erase_if(jobs, [&](const Job& job) { return checked.contains(Printable(job.api->name)); });
  for (const DumpedApi& api : dump.apis) checked.erase(Printable(api.name));
  if (!checked.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        result_file.native(), " has a row for ", Printable(*std::ranges::min_element(checked)),
        ", which this dump lacks; resume with the dump that it was made from"));
  }
  constexpr auto kColumns = std::to_array<std::string_view>(
      {"API name", "Forward Test Success", "Backward Test Success", "Message"});
  ABSL_RETURN_IF_ERROR(ReadCsv(result_file, kColumns, [&](const CsvRow& row) {
    totals.Add(StatusOf(row.cells[1]), StatusOf(row.cells[2]));
    if (row.cells[3].starts_with(kUncheckedMark)) ++totals.unchecked_earlier;
    return absl::OkStatus();
  }));
  return tables;
}

// The server opens its database before the tables exist, so that a refusal leaves none behind.
absl::Status PlaceDatabase(AccuracyCheck& check) {
  DeliveryOptions& delivery = check.replay.judging.delivery;
  if (!delivery.server.empty() || !delivery.database.empty()) return absl::OkStatus();
  const fs::path folder =
      check.resumed.empty() ? fs::path(check.out_path) : fs::path(check.resumed).parent_path();
  delivery.database = (folder / kDefaultDatabase).lexically_normal();
  std::error_code error;
  if (!check.resumed.empty() || fs::create_directories(folder, error) || !error) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("cannot make the folder ", folder.native(), ": ",
                                                 error.message(), "; choose another -o"));
}

absl::StatusOr<int> Check(AccuracyCheck& check) {
  const absl::Time started = absl::Now();
  std::optional<ErrorData> error_data;
  if (check.save_error_data) {
    ABSL_ASSIGN_OR_RETURN(error_data, ErrorData::In(check.config.error_data_path, started));
  }
  ABSL_ASSIGN_OR_RETURN(const Dump dump, Dump::Read(check.dump));
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Job> jobs,
      PlanJobs(dump, {check.config.white_list, check.config.black_list, check.drop_repeats}));
  if (check.drop_repeats) {
    Say(absl::StrCat("repeats that -f drops: ", FormatCount(dump.apis.size() - jobs.size())));
  }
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

  std::vector<std::string> gaps = dump.gaps;
  if (totals.unchecked_earlier > 0) {
    gaps.push_back(absl::StrCat(
        "earlier rows that are marked as unchecked: ", FormatCount(totals.unchecked_earlier),
        "; delete them from both files to have them replayed"));
  }
  uint64_t unchecked = 0;
  const auto write_rows = [&](std::span<const Outcome> outcomes) -> absl::Status {
    for (const Outcome& outcome : outcomes) {
      const ApiResult result = ResultOf(outcome);
      ABSL_RETURN_IF_ERROR(tables->Append(result));
      totals.Add(result.forward, result.backward);
      if (error_data) error_data->Note(outcome);
      if (IsIncomplete(outcome) && ++unchecked <= kShownGaps) {
        gaps.push_back(absl::StrCat(outcome.name, " is ", result.message));
      }
    }
    return tables->Flush();
  };
  const absl::Status status = replay->Run(dump, jobs, write_rows);

  const Findings& findings = replay->judging().findings();
  if (findings.summary().calls() > 0) findings.Conclude(replay->judging().run());
  if (unchecked > kShownGaps) {
    gaps.push_back(absl::StrCat(FormatCount(unchecked - kShownGaps), " more APIs are unchecked"));
  }
  if (error_data) {
    const DeliveryOptions& delivery = check.replay.judging.delivery;
    const absl::Status saved =
        error_data->Write({delivery.database, delivery.server, delivery.tls});
    if (!saved.ok()) gaps.emplace_back(saved.message());
  }
  if (!status.ok()) {
    gaps.emplace_back(status.message());
    gaps.push_back(absl::StrCat("to go on, add: -csv_path ",
                                ShellCommand(std::array{tables->result_path().native()})));
  } else if (totals.judged() == 0) {
    gaps.emplace_back("no API was judged; see the reasons in the result file");
  }
  for (const std::string& gap : gaps) Say(Printable(absl::StrCat("incomplete: ", OneLine(gap))));
  Say(absl::StrCat("APIs: ", FormatCount(totals.passed), " passed, ", FormatCount(totals.warned),
                   " warned, ", FormatCount(totals.failed), " failed, ",
                   FormatCount(totals.skipped), " skipped"));
  Say(Printable(absl::StrCat("the results are in ", tables->result_path().native(), " and ",
                             tables->details_path().native())));
  if (totals.failed > 0) return kExitCallFailed;
  return gaps.empty() ? 0 : kExitMisusedOrIncomplete;
}

}  // namespace

int CheckAccuracy(AccuracyCheck check) {
  const absl::StatusOr<int> exit_status = Check(check);
  return exit_status.ok() ? *exit_status : Fail(exit_status.status());
}

}  // namespace opjudge::msprobe
