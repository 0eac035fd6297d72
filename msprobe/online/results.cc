#include "msprobe/online/results.h"

#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "msprobe/offline/known_apis.h"

namespace opjudge::msprobe {
namespace {

// How long after the last client another may come, and how long if rank_list promises one.
constexpr absl::Duration kLinger = absl::Seconds(2);
constexpr absl::Duration kLingerForRank = absl::Seconds(10);
// More than a process can have in flight, so that a call this far behind will not come.
constexpr size_t kMaxEarlyVerdicts = 16'384;

void Explain(std::string_view key, const ApiList& list) {
  for (const std::string_view api : list.Unmet()) {
    if (IsKnownApi(api)) continue;
    Say(absl::StrCat(key, " has '", api, "', which is no known API and so counts as an ",
                     "operator's name; write bare names such as conv2d"));
  }
  if (const std::vector<std::string> shared = list.Shared(); !shared.empty()) {
    Say(absl::StrCat(
        key, " goes by operator, whichever API has called it: ", absl::StrJoin(shared, "; ")));
  }
}

}  // namespace

class Results::Tap final : public ForwardingSink {
 public:
  Tap(std::unique_ptr<Sink> inner, Results& results)
      : ForwardingSink(std::move(inner)), results_(results) {}

  absl::StatusOr<Run> OpenRun(const Run& asked) override {
    Run imposed = asked;
    imposed.name = kRunName;
    imposed.standard = results_.standard_;
    ABSL_ASSIGN_OR_RETURN(Run run, ForwardingSink::OpenRun(imposed));
    // Otherwise the client would be refused. Its streams use the stored standard.
    run.standard = asked.standard;
    return run;
  }

  absl::StatusOr<ClientKey> OpenClient(const Run& run, const Client& client) override {
    ABSL_ASSIGN_OR_RETURN(const ClientKey key, ForwardingSink::OpenClient(run, client));
    results_.OnOpened(key, client);
    return key;
  }

  absl::Status Append(std::span<Entry> entries) override {
    ABSL_RETURN_IF_ERROR(ForwardingSink::Append(entries));
    results_.OnStored(entries);
    return absl::OkStatus();
  }

  absl::Status CloseClient(ClientKey client, const v1::Account& account) override {
    ABSL_RETURN_IF_ERROR(ForwardingSink::CloseClient(client, account));
    results_.OnClosed(client, account);
    return absl::OkStatus();
  }

 private:
  Results& results_;
};

Results::Results(const CheckingConfig& config, std::string standard, RankTables tables,
                 std::unique_ptr<Findings> findings)
    : standard_(std::move(standard)),
      ranks_(config.rank_list.begin(), config.rank_list.end()),
      white_list_(config.white_list),
      black_list_(config.black_list),
      absent_ranks_(ranks_),
      tables_(std::move(tables)),
      findings_(std::move(findings)) {
  Explain("white_list", white_list_);
  Explain("black_list", black_list_);
}

SinkWrapper Results::Wrapper() {
  return
      [this](std::unique_ptr<Sink> sink) { return std::make_unique<Tap>(std::move(sink), *this); };
}

bool Results::any_client() const {
  std::lock_guard lock(mutex_);
  return !processes_.empty();
}

bool Results::Finished() const {
  std::lock_guard lock(mutex_);
  return !processes_.empty() && open_processes_ == 0 &&
         absl::Now() - last_end_ > (absent_ranks_.empty() ? kLinger : kLingerForRank);
}

int Results::Conclude() {
  std::lock_guard lock(mutex_);
  for (auto& [key, process] : processes_) {
    if (process.closed) continue;
    Advance(process, 0);
    findings_->OnUnfinished(absl::OkStatus());
  }
  Flush();
  int status = findings_->Conclude(kRunName);
  if (!absent_ranks_.empty()) {
    if (status == 0) status = kExitMisusedOrIncomplete;
    Say(absl::StrCat("no call came from these of rank_list: ", absl::StrJoin(absent_ranks_, ", ")));
  }
  if (const std::vector<std::string_view> unmet = white_list_.Unmet(); !unmet.empty()) {
    Say("no call matched these of white_list: " + absl::StrJoin(unmet, ", "));
  }
  if (!written_.ok()) {
    Say(absl::StrCat("the CSV files lack rows, which `opjudge report --format msprobe` ",
                     "can write: ", written_.message()));
    return status != 0 ? status : kExitMisusedOrIncomplete;
  }
  for (const std::filesystem::path& path : tables_.paths()) {
    Say("wrote " + path.native());
  }
  return status;
}

void Results::OnOpened(Sink::ClientKey key, const Client& client) {
  std::lock_guard lock(mutex_);
  if (processes_.try_emplace(key, Process{.id = client.id}).second) ++open_processes_;
}

void Results::OnStored(std::span<const Sink::Entry> entries) {
  std::lock_guard lock(mutex_);
  for (const Sink::Entry& entry : entries) {
    if (!entry.is_new) continue;
    Process& process = processes_.at(entry.client);
    const uint64_t sequence = entry.verdict->origin().sequence();
    if (sequence > process.next_sequence) {
      process.early.emplace(sequence, *entry.verdict);
    } else {
      Take(process, *entry.verdict);
    }
    Advance(process, kMaxEarlyVerdicts);
  }
  Flush();
}

void Results::OnClosed(Sink::ClientKey key, v1::Account account) {
  std::lock_guard lock(mutex_);
  Process& process = processes_.at(key);
  if (std::exchange(process.closed, true)) return;
  --open_processes_;
  last_end_ = absl::Now();
  Advance(process, 0);
  Flush();
  for (const auto& [what, calls] : process.left_out) {
    account.set_captured(account.captured() - std::min(calls, account.captured()));
    v1::Tally& tally = *account.add_tallies();
    tally.set_kind(v1::TALLY_KIND_FILTERED);
    tally.set_what(what);
    tally.set_count(calls);
  }
  findings_->OnEnd(account, absl::OkStatus());
}

void Results::Advance(Process& process, size_t keep) {
  while (!process.early.empty() &&
         (process.early.begin()->first == process.next_sequence || process.early.size() > keep)) {
    Take(process, process.early.extract(process.early.begin()).mapped());
  }
}

void Results::Take(Process& process, const v1::Verdict& verdict) {
  process.next_sequence = std::max(process.next_sequence, verdict.origin().sequence() + 1);
  absent_ranks_.erase(verdict.origin().rank());
  if (const std::string_view key = Exclusion(verdict.origin()); !key.empty()) {
    ++process.left_out[key];
    return;
  }
  // It can fail only with a file for --json.
  findings_->OnVerdicts(process.id, std::array{&verdict}).IgnoreError();
  if (written_.ok()) written_ = tables_.Append(verdict);
}

std::string_view Results::Exclusion(const v1::Origin& origin) {
  if (!ranks_.empty() && !ranks_.contains(origin.rank())) return "rank_list";
  const std::string& op = origin.op();
  if (!white_list_.empty() && !white_list_.Contains(op)) return "white_list";
  return black_list_.Contains(op) ? "black_list" : "";
}

void Results::Flush() {
  if (written_.ok()) written_ = tables_.Flush();
}

}  // namespace opjudge::msprobe
