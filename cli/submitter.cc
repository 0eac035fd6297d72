#include "cli/submitter.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/judging.h"
#include "cli/messages.h"
#include "cli/stored_status.h"
#include "client/transport/agent_state.h"
#include "client/transport/attendance.h"
#include "common/text.h"
#include "common/wire/sleep.h"
#include "server/sink/archive.h"

namespace opjudge {
namespace {

// NFS tells of no change, so the folder is polled.
constexpr absl::Duration kPollInterval = absl::Milliseconds(500);
constexpr size_t kMaxRememberedLines = 1000;

std::string Describe(const RunTotals& totals) {
  return absl::StrCat(
      "the whole run, as stored, has ", FormatCount(totals.passed), " passed, ",
      totals.warned > 0 ? FormatCount(totals.warned) + " warned, " : "", FormatCount(totals.failed),
      " failed, ", FormatCount(totals.skipped), " skipped",
      !totals.complete || ExitStatusOf(totals) == kExitMisusedOrIncomplete ? ", and is incomplete"
                                                                           : "",
      ExitStatusOf(totals) == 0 ? "" : "; `opjudge report` tells more");
}

}  // namespace

std::optional<std::string> AdviceOnSpills(const std::vector<std::filesystem::path>& folders) {
  std::vector<std::string> spills;
  for (const std::filesystem::path& folder : folders) {
    if (folder.filename().native().starts_with(kSpillPrefix)) spills.push_back(folder);
  }
  if (spills.empty()) return std::nullopt;
  return absl::StrCat("a spill is a recording of its own; once its job has ended, submit ",
                      absl::StrJoin(spills, ", and then "));
}

Submitter::Submitter(Options options, const ServerLink& link, const Findings& findings,
                     std::stop_token stop)
    : options_(std::move(options)),
      link_(link),
      findings_(findings),
      stop_(std::move(stop)),
      retries_(link.connection()) {}

int Submitter::Submit() {
  VisitClients();
  if (!reached_server_ && !given_up_.ok()) return Fail(given_up_);
  while (options_.watch && !stop_.stop_requested() && !(options_.finished && options_.finished())) {
    ConcludeFinishedRuns();
    Sleep(kPollInterval, stop_);
    VisitClients();
  }
  for (auto& [folder, client] : clients_) {
    if (client.submission) Finish(client, given_up_);
  }
  ConcludeFinishedRuns();

  bool incomplete = any_unreadable_ || !read_folder_;
  for (const auto& [name, run] : runs_) {
    if (run.exit_status == kExitCallFailed) return kExitCallFailed;
    incomplete |= run.exit_status != 0;
  }
  return incomplete ? kExitMisusedOrIncomplete : 0;
}

void Submitter::VisitClients() {
  const auto folders = recording::ListClients(options_.folder);
  if (!folders.ok()) {
    any_unreadable_ |= !options_.watch;
    return SayIfNew(
        absl::StrCat(options_.watch ? "waiting for the folder: " : "", folders.status().message()));
  }
  read_folder_ = true;
  if (const std::optional<std::string> advice = AdviceOnSpills(*folders)) SayIfNew(*advice);
  for (const std::filesystem::path& folder : *folders) {
    Client& client = clients_[folder];
    if (client.done || (!client.submission && !Identify(folder, client))) continue;
    if (stop_.stop_requested() && !options_.watch) given_up_.Update(Interrupted());
    // An agent's end, which comes last, vouches that the store knows all of its processes.
    const Run& run = runs_.at(client.source.run());
    if (client.is_agent && (any_unreadable_ || run.closed_processes < run.processes)) {
      if (run.unfinished_clients == 1) Finish(client, absl::OkStatus());
      continue;
    }
    if (given_up_.ok() && !stop_.stop_requested()) Deliver(client);
  }
}

bool Submitter::Identify(const std::filesystem::path& folder, Client& client) {
  absl::StatusOr<v1::RecordingSource> source = recording::ReadSource(folder);
  if (!source.ok()) {
    const bool may_yet_come = options_.watch && absl::IsDataLoss(source.status());
    if (absl::IsNotFound(source.status()) || (may_yet_come && !stop_.stop_requested()))
      return false;
    SayIfNew(source.status().message());
    any_unreadable_ = true;
    return false;
  }
  client.folder = folder;
  client.source = *source;
  if (!options_.run_id.empty()) client.source.set_run(options_.run_id);
  client.submission.emplace(folder, *source, client.source.run());
  client.is_agent = Attendance::IsItsId(source->client());
  Run& run = runs_[client.source.run()];
  if (!run.findings) run.findings = findings_.NewSibling();
  ++run.unfinished_clients;
  if (!client.is_agent) ++run.processes;
  run.exit_status.reset();
  return true;
}

void Submitter::Deliver(Client& client) {
  Run& run = runs_.at(client.source.run());
  while (true) {
    Stream::Outcome outcome = Attempt(client, run);
    // The server may have lost the run.
    if (!outcome.status.ok() && outcome.fault == Stream::Fault::kRefusal &&
        std::exchange(client.run_is_open, false)) {
      outcome = Attempt(client, run);
    }
    for (const std::string& loss : client.submission->TakeLosses()) SayIfNew(loss);
    if (outcome.status.ok()) {
      retries_.Reset();
      if (client.submission->end()) Finish(client, outcome.status);
      return;
    }
    if (options_.watch) {
      if (stop_.stop_requested()) return;
      if (outcome.fault == Stream::Fault::kOurs) return Finish(client, outcome.status);
      const bool was_away = std::exchange(server_away_, outcome.fault == Stream::Fault::kAway);
      if (!server_away_) SayIfNew(outcome.status.message());
      if (server_away_ && !was_away) Say("the server is away; the recording waits for it");
      retries_.Pause(outcome, std::nullopt, stop_).IgnoreError();
      return;
    }
    const absl::Status status = retries_.Pause(outcome, SessionOptions().patience, stop_);
    if (status.ok()) continue;
    if (!reached_server_ && !given_up_.ok()) return;
    if (outcome.fault == Stream::Fault::kAway) given_up_ = status;
    return Finish(client, status);
  }
}

Stream::Outcome Submitter::Attempt(Client& client, Run& run) {
  if (!client.run_is_open) {
    const v1::RecordingSource& source = client.source;
    const absl::Status opened =
        link_.OpenRun(source.run(), source.standard(), source.command()).status();
    // As with `run`, a server that was never there is not waited for.
    const bool away = link_.connection().IsTransient(opened.code());
    if (away && !options_.watch && !reached_server_) given_up_ = opened;
    if (!opened.ok()) {
      return {opened, away && reached_server_ ? Stream::Fault::kAway : Stream::Fault::kRefusal};
    }
    client.run_is_open = reached_server_ = true;
  }
  using Growth = recording::SegmentReader::Growth;
  const auto on_settled = [&](std::span<const v1::Verdict* const> verdicts) {
    server_away_ = false;
    return run.findings->OnVerdicts(client.submission->client(), verdicts);
  };
  return client.submission->Advance(
      link_.connection(), options_.watch ? Growth::kPossible : Growth::kEnded, on_settled, stop_);
}

void Submitter::Finish(Client& client, const absl::Status& status) {
  Run& run = runs_.at(client.source.run());
  if (client.submission->end() && !client.is_agent) ++run.closed_processes;
  if (client.submission->end() && status.ok()) delivered_.push_back(client.folder);
  if (const std::optional<v1::RecordingEnd> end = client.submission->ReadEnd()) {
    run.findings->OnJudgedEarlier(end->judged_earlier());
    run.findings->OnEnd(end->account(), status);
  } else {
    run.findings->OnUnfinished(status);
  }
  --run.unfinished_clients;
  client.submission.reset();
  client.done = true;
}

void Submitter::ConcludeFinishedRuns() {
  for (auto& [name, run] : runs_) {
    if (run.unfinished_clients == 0 && !run.exit_status) {
      run.exit_status = Conclude(name, run);
    }
  }
}

int Submitter::Conclude(const std::string& name, const Run& run) const {
  if (!options_.summarises) {
    const absl::Status& error = run.findings->error();
    if (!error.ok()) Say(error.message());
    return error.ok() && run.findings->summary().undelivered() == 0 ? 0 : kExitMisusedOrIncomplete;
  }
  const bool has_summary = run.processes > 0 || !run.findings->error().ok();
  const int own_status = has_summary ? run.findings->Conclude(name) : 0;
  const int in_doubt = own_status != 0 ? own_status : kExitMisusedOrIncomplete;
  if (!given_up_.ok()) return in_doubt;
  const absl::StatusOr<RunTotals> stored = link_.StoredTotals(name);
  if (!stored.ok()) {
    if (own_status == 0)
      Say(absl::StrCat("cannot check the stored run: ", stored.status().message()));
    return in_doubt;
  }
  const int stored_status = ExitStatusOf(*stored);
  const Summary& summary = run.findings->summary();
  const uint64_t verdicts = stored->passed + stored->warned + stored->failed + stored->skipped;
  if (verdicts > summary.judged() + summary.skipped() || (own_status == 0 && stored_status != 0)) {
    Say(Describe(*stored));
  }
  return own_status == 0 || stored_status == kExitCallFailed ? stored_status : own_status;
}

void Submitter::SayIfNew(std::string_view line) {
  if (said_.size() == kMaxRememberedLines) said_.clear();
  if (said_.emplace(line).second) Say(line);
}

}  // namespace opjudge
