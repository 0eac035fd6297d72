// What a run comes to. `opjudge run` builds it from the stream, and `opjudge report` from the sink.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"
#include "server/report/contrast.h"
#include "server/report/overflows.h"

namespace opjudge {

// Orders calls by when the job made them, whatever the order in which their verdicts come.
struct CallPosition {
  uint64_t step = std::numeric_limits<uint64_t>::max();
  uint64_t sequence = std::numeric_limits<uint64_t>::max();
  uint32_t rank = std::numeric_limits<uint32_t>::max();

  auto operator<=>(const CallPosition&) const = default;
};

// The earliest call of a group.
struct FirstCall {
  CallPosition position;
  std::string id;
  std::string op;
  std::string reason;
};

struct Place {
  std::string module;
  std::string source;
  v1::Phase phase = v1::PHASE_UNSPECIFIED;

  auto operator<=>(const Place&) const = default;
};

// A finding: the failures, or the warnings, of one operator, with one dtype and one cause.
struct FailureGroup {
  // Earliest first.
  std::vector<const Place*> SortedPlaces() const;

  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;  // of the first output
  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  uint64_t count = 0;
  FirstCall first;
  uint64_t last_step = 0;
  std::map<Place, CallPosition> places;
  std::set<uint32_t> ranks;
  Traits traits;
  // The largest error over its allowance. Infinite for a fault that has no such measure.
  double severity = 0;
  // What sets these calls apart from the operator's passing ones, if anything does.
  std::string contrast;
  // The earliest call whose tensors were kept, and the command for it. Empty if there is none.
  FirstCall first_kept;
  std::string repro_command;
  // Of the earliest call that has one.
  CallPosition map_position;
  v1::ErrorMap error_map;
  // Whether there were more than the summary has room for.
  bool more_places = false;
  bool more_ranks = false;
};

// The skips with one cause.
struct SkipGroup {
  // With their counts, most frequent first.
  std::vector<std::pair<std::string_view, uint64_t>> SortedOperators() const;

  v1::Cause cause = v1::CAUSE_UNSPECIFIED;
  uint64_t count = 0;
  FirstCall first;
  std::map<std::string, uint64_t, std::less<>> operators;
  bool more_operators = false;
};

// What got no verdict, summed over the clients.
struct Unchecked {
  v1::TallyKind kind;
  std::string_view what;
  uint64_t count;
};

// The last call that a process began before it crashed, was interrupted or left abruptly.
struct LastCall {
  v1::Origin origin;
  bool returned;
};

// Its memory grows with the kinds of failure and skip, not with the calls, and only up to a bound;
// past that it still counts. Not thread-safe.
class Summary {
 public:
  // `source_flags` tell another command where the run is stored.
  explicit Summary(std::string source_flags = "") : source_flags_(std::move(source_flags)) {}

  void AddVerdict(std::string_view client, const v1::Verdict& verdict);
  // Once for each client, after its verdicts. Null if the client has not closed.
  void AddClient(const v1::Account* account);
  // Captured calls that need no verdict here: they are in a recording, or had theirs before it.
  void AddRecorded(uint64_t calls) { recorded_ += calls; }
  void AddJudgedEarlier(uint64_t calls) { judged_earlier_ += calls; }

  uint64_t passed() const { return passed_; }
  uint64_t warned() const { return warned_; }
  uint64_t failed() const { return failed_; }
  uint64_t skipped() const { return skipped_; }
  uint64_t judged() const { return passed_ + warned_ + failed_; }
  uint64_t recorded() const { return recorded_; }
  uint64_t judged_earlier() const { return judged_earlier_; }
  // Captured calls that are not accounted for otherwise. A lower bound while a client has not
  // closed.
  uint64_t undelivered() const;

  uint64_t Total(v1::TallyKind kind) const;
  // All calls that the clients made: with a verdict, undelivered, or counted as unchecked.
  uint64_t calls() const;

  // False if calls are undelivered or went unchecked after a stall, none was judged, a filter
  // matched nothing, or a crash, a time-out or a resource limit caused a skip.
  bool complete() const { return Gaps().empty(); }
  // One phrase for each thing that makes the check incomplete.
  std::vector<std::string> Gaps() const;

  // The earliest first, since it may have caused the others, and then the most severe.
  std::vector<FailureGroup> Failures() const { return Findings(failures_); }
  std::vector<FailureGroup> Warnings() const { return Findings(warnings_); }
  // Masks and a loss scaler's probing do not count.
  std::vector<FirstOverflow> FirstOverflows() const { return overflows_.Firsts(); }
  // Those that leave the check incomplete first, then the largest.
  std::vector<const SkipGroup*> Skips() const;
  // By kind, and then the largest first.
  std::vector<Unchecked> UncheckedCounts() const;
  // Those that had not returned first, then by rank.
  const std::vector<LastCall>& last_calls() const { return last_calls_; }

 private:
  using FailureGroups = std::map<std::tuple<std::string, v1::Dtype, v1::Cause>, FailureGroup>;

  std::vector<FailureGroup> Findings(const FailureGroups& groups) const;
  void AddTo(FailureGroups& groups, std::string_view client, const v1::Verdict& verdict);
  void AddSkip(std::string_view client, const v1::Verdict& verdict);
  // The captured calls that are not undelivered.
  uint64_t Accounted() const;
  // Takes one entry from the budget that all groups share.
  bool ReserveDetail();

  std::string source_flags_;
  uint64_t passed_ = 0;
  uint64_t warned_ = 0;
  uint64_t failed_ = 0;
  uint64_t skipped_ = 0;
  uint64_t interrupted_ = 0;
  uint64_t captured_ = 0;
  uint64_t recorded_ = 0;
  uint64_t judged_earlier_ = 0;
  uint64_t unclosed_clients_ = 0;
  size_t details_ = 0;
  Contrast contrast_;
  Overflows overflows_;
  FailureGroups failures_;
  FailureGroups warnings_;
  std::map<v1::Cause, SkipGroup> skips_;
  std::map<std::pair<v1::TallyKind, std::string>, uint64_t> tallies_;
  std::vector<LastCall> last_calls_;
};

// The failures and warnings first, grouped, then what was skipped and why, then the totals.
std::string RenderText(const Summary& summary, std::string_view run, bool colour);
// One finding as RenderText shows it, without colour.
std::string RenderFinding(const FailureGroup& group, std::string_view label);

}  // namespace opjudge
