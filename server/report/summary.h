// What a run comes to. `opjudge run` builds it from the stream, and `opjudge report` from the sink.
#pragma once

#include <compare>
#include <cstdint>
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
#include "server/report/position.h"
#include "server/sink/census.h"

namespace opjudge {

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

// The last call that a process began before it crashed, was interrupted or left abruptly.
struct LastCall {
  v1::Origin origin;
  bool returned;
};

// Its memory grows with the kinds of failure and skip, not with the calls, and only up to a bound;
// past that it still counts. Not thread-safe.
class Summary : public Census {
 public:
  // `source_flags` tell another command where the run is stored.
  explicit Summary(std::string source_flags = "") : source_flags_(std::move(source_flags)) {}

  // These two keep the census as well.
  void AddVerdict(std::string_view client, const v1::Verdict& verdict);
  // Once for each client, after its verdicts. Null if the client has not closed.
  void AddClient(const v1::Account* account);

  // The earliest first, since it may have caused the others, and then the most severe.
  std::vector<FailureGroup> Failures() const { return Findings(failures_, "fails"); }
  std::vector<FailureGroup> Warnings() const { return Findings(warnings_, "warns"); }
  // Masks and a loss scaler's probing do not count.
  std::vector<FirstOverflow> FirstOverflows() const { return overflows_.Firsts(); }
  // Those that leave the check incomplete first, then the largest.
  std::vector<const SkipGroup*> Skips() const;
  // Those that had not returned first, then by rank.
  const std::vector<LastCall>& last_calls() const { return last_calls_; }

 private:
  using FailureGroups = std::map<std::tuple<std::string, v1::Dtype, v1::Cause>, FailureGroup>;

  std::vector<FailureGroup> Findings(const FailureGroups& groups, std::string_view verb) const;
  void AddTo(FailureGroups& groups, std::string_view client, const v1::Verdict& verdict);
  void AddSkip(std::string_view client, const v1::Verdict& verdict);
  // Takes one entry from the budget that all groups share.
  bool ReserveDetail();

  std::string source_flags_;
  size_t details_ = 0;
  Contrast contrast_;
  Overflows overflows_;
  FailureGroups failures_;
  FailureGroups warnings_;
  std::map<v1::Cause, SkipGroup> skips_;
  std::vector<LastCall> last_calls_;
};

// The failures and warnings first, grouped, then what was skipped and why, then the totals.
std::string RenderText(const Summary& summary, std::string_view run, bool colour);
// One finding as RenderText shows it, without colour.
std::string RenderFinding(const FailureGroup& group, std::string_view label);

}  // namespace opjudge
