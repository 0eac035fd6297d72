#include "server/report/summary.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/selection.h"
#include "server/report/names.h"
#include "server/report/outputs.h"
#include "server/report/text.h"
#include "server/sink/cause.h"

namespace opjudge {
namespace {

constexpr size_t kMaxGroups = 2048;
constexpr size_t kMaxDetails = 32768;  // places, ranks and skipped operators, of all groups
constexpr size_t kMaxLastCalls = 8;
constexpr size_t kMaxNameBytes = 400;
constexpr size_t kMaxReasonBytes = 600;

CallPosition PositionOf(const v1::Origin& origin) {
  return {origin.step(), origin.sequence(), origin.rank()};
}

void KeepEarlier(FirstCall& first, std::string_view client, const v1::Verdict& verdict) {
  const v1::Origin& origin = verdict.origin();
  const CallPosition position = PositionOf(origin);
  if (position > first.position) return;
  std::string id = CallId(Shorten(client, kMaxNameBytes), origin.sequence());
  if (position == first.position && !first.id.empty() && id >= first.id) return;
  first = {position, std::move(id), Shorten(origin.op(), kMaxNameBytes),
           Shorten(verdict.reason(), kMaxReasonBytes)};
}

// The group of `key`, or null if it is new and there is no room.
template <typename Map>
Map::mapped_type* FindGroup(Map& groups, typename Map::key_type key) {
  if (groups.size() >= kMaxGroups && !groups.contains(key)) return nullptr;
  return &groups[std::move(key)];
}

template <typename Map>
auto SortedGroups(const Map& groups, auto sort_key) {
  std::vector<const typename Map::mapped_type*> sorted;
  sorted.reserve(groups.size());
  for (const auto& [key, group] : groups) sorted.push_back(&group);
  std::ranges::stable_sort(sorted, {}, sort_key);
  return sorted;
}

// "Fails only" must hold for all of the operator's findings.
Traits TraitsOfAll(const auto& groups, const std::string& op) {
  Traits all;
  for (auto group = groups.lower_bound({op, {}, {}});
       group != groups.end() && std::get<0>(group->first) == op; ++group) {
    all.Add(group->second.traits);
  }
  return all;
}

double SeverityOf(const v1::Verdict& verdict) {
  const double ratio = LargestRatio(verdict).value_or(0);
  return ratio > 1 ? ratio : std::numeric_limits<double>::infinity();
}

}  // namespace

std::vector<const Place*> FailureGroup::SortedPlaces() const {
  std::vector<const Place*> sorted;
  sorted.reserve(places.size());
  for (const auto& [place, position] : places) sorted.push_back(&place);
  std::ranges::stable_sort(sorted, {}, [&](const Place* place) { return places.at(*place); });
  return sorted;
}

std::vector<std::pair<std::string_view, uint64_t>> SkipGroup::SortedOperators() const {
  std::vector<std::pair<std::string_view, uint64_t>> sorted(operators.begin(), operators.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  return sorted;
}

void Summary::AddVerdict(std::string_view client, const v1::Verdict& verdict) {
  overflows_.Add(client, verdict);
  if (verdict.status() == v1::STATUS_PASS) {
    ++passed_;
    contrast_.AddPass(verdict);
  } else if (verdict.status() == v1::STATUS_FAIL) {
    ++failed_;
    AddTo(failures_, client, verdict);
  } else if (verdict.status() == v1::STATUS_WARN) {
    ++warned_;
    AddTo(warnings_, client, verdict);
  } else {
    // A status that this version does not know must not count as a pass.
    AddSkip(client, verdict);
  }
}

void Summary::AddClient(const v1::Account* account) {
  if (account == nullptr) {
    ++unclosed_clients_;
    return;
  }
  captured_ += account->captured();
  for (const v1::Tally& tally : account->tallies()) {
    if (tally.kind() == v1::TALLY_KIND_LOSS_SCALING) {
      overflows_.NoteLossScaling();
      continue;
    }
    std::pair key(tally.kind(), Shorten(tally.what(), kMaxNameBytes));
    if (!tallies_.contains(key) && !ReserveDetail()) key.second = "others";
    tallies_[key] += tally.count();
  }
  if (account->has_last_call()) {
    last_calls_.push_back({account->last_call(), account->last_call_returned()});
    std::ranges::stable_sort(last_calls_, {}, [](const LastCall& call) {
      return std::pair(call.returned, call.origin.rank());
    });
    if (last_calls_.size() > kMaxLastCalls) last_calls_.pop_back();
  }
}

uint64_t Summary::Total(v1::TallyKind kind) const {
  uint64_t total = 0;
  for (const auto& [key, count] : tallies_) total += key.first == kind ? count : 0;
  return total;
}

uint64_t Summary::calls() const {
  return Accounted() + undelivered() + Total(v1::TALLY_KIND_FILTERED) +
         Total(v1::TALLY_KIND_NOT_VISIBLE) + Total(v1::TALLY_KIND_CPU_FALLBACK) +
         Total(v1::TALLY_KIND_NO_OVERFLOW);
}

std::vector<Unchecked> Summary::UncheckedCounts() const {
  std::vector<Unchecked> counts;
  for (const auto& [key, count] : tallies_) {
    if (key.first != v1::TALLY_KIND_FILTER_MATCH) counts.push_back({key.first, key.second, count});
  }
  std::ranges::stable_sort(counts, [](const Unchecked& a, const Unchecked& b) {
    return std::pair(a.kind, b.count) < std::pair(b.kind, a.count);
  });
  return counts;
}

uint64_t Summary::Accounted() const {
  return judged() + skipped_ + recorded_ + judged_earlier_ + Total(v1::TALLY_KIND_STALLED);
}

uint64_t Summary::undelivered() const { return captured_ - std::min(captured_, Accounted()); }

std::vector<std::string> Summary::Gaps() const {
  const auto count = [](uint64_t number, std::string_view one, std::string_view many) {
    return absl::StrCat(FormatCount(number), " ", number == 1 ? one : many);
  };
  std::vector<std::string> gaps;
  if (undelivered() > 0) {
    gaps.push_back(absl::StrCat(unclosed_clients_ > 0 ? "at least " : "",
                                count(undelivered(), "call was", "calls were"),
                                " captured but undelivered"));
  }
  if (const uint64_t stalled = Total(v1::TALLY_KIND_STALLED); stalled > 0) {
    gaps.push_back(absl::StrCat(count(stalled, "call", "calls"),
                                " went unchecked, as the training could be held back no longer; "
                                "check on the server, or raise --max-stall or --max-spill"));
  }
  if (unclosed_clients_ > 0) {
    gaps.push_back(absl::StrCat(count(unclosed_clients_, "process has", "processes have"),
                                " not finished, so calls may be missing"));
  }
  if (interrupted_ > 0) {
    gaps.push_back(absl::StrCat(count(interrupted_, "call was", "calls were"),
                                " skipped because of a crash, a time-out or a resource limit"));
  }
  if (const uint64_t lost = Total(v1::TALLY_KIND_REPLACEMENT_LOST); lost > 0) {
    gaps.push_back(absl::StrCat(count(lost, "call", "calls"),
                                " kept the device's result despite --fix, as the server's answer "
                                "did not come; check on the server"));
  }
  if (Total(v1::TALLY_KIND_NOT_REPLACEABLE) > 0 && Total(v1::TALLY_KIND_REPLACED) == 0) {
    gaps.emplace_back(
        "--fix replaced nothing, as the server has no reference for those calls; "
        "add a --plugin, or --self-check improve_precision");
  }
  std::vector<std::string> idle;
  for (const auto& [key, matches] : tallies_) {
    if (key.first == v1::TALLY_KIND_FILTER_MATCH && matches == 0) idle.push_back(key.second);
  }
  if (!idle.empty()) {
    gaps.push_back(absl::StrCat("no call matched ", Printable(absl::StrJoin(idle, ", ")),
                                "; correct or drop the filter"));
  }
  if (judged() + recorded_ + judged_earlier_ + Total(v1::TALLY_KIND_NO_OVERFLOW) == 0) {
    const bool on_cpu = tallies_.contains({v1::TALLY_KIND_FILTERED, std::string(kCpuOnlyCalls)});
    gaps.push_back(absl::StrCat("no call was judged",
                                on_cpu ? "; add --include-cpu to judge calls on the CPU" : ""));
  }
  return gaps;
}

std::vector<FailureGroup> Summary::Findings(const FailureGroups& groups) const {
  std::vector<FailureGroup> findings;
  for (const FailureGroup* group :
       SortedGroups(groups, [](const FailureGroup* group) { return group->first.position; })) {
    findings.push_back(*group);
    findings.back().contrast =
        contrast_.Describe(group->first.op, TraitsOfAll(groups, group->first.op));
    if (const std::string& id = group->first_kept.id; !id.empty()) {
      findings.back().repro_command =
          absl::StrCat("opjudge repro ", id, source_flags_, " --out repro-", id);
    }
  }
  if (!findings.empty()) {
    std::ranges::stable_sort(findings.begin() + 1, findings.end(), std::greater(),
                             &FailureGroup::severity);
  }
  return findings;
}

std::vector<const SkipGroup*> Summary::Skips() const {
  return SortedGroups(skips_, [](const SkipGroup* group) {
    return std::pair(!LeavesCheckIncomplete(group->cause), -static_cast<int64_t>(group->count));
  });
}

void Summary::AddTo(FailureGroups& groups, std::string_view client, const v1::Verdict& verdict) {
  const v1::Origin& origin = verdict.origin();
  const v1::Dtype dtype = FirstOutput(verdict).dtype();
  FailureGroup* group =
      FindGroup(groups, {Shorten(origin.op(), kMaxNameBytes), dtype, verdict.cause()});
  if (group == nullptr) return;
  const bool is_new = group->count++ == 0;
  group->dtype = dtype;
  group->cause = verdict.cause();
  group->last_step = std::max(group->last_step, origin.step());
  group->traits.Add(verdict);
  group->severity = std::max(group->severity, SeverityOf(verdict));
  KeepEarlier(group->first, client, verdict);
  if (verdict.reproducible()) KeepEarlier(group->first_kept, client, verdict);
  if (verdict.has_error_map() && PositionOf(origin) < group->map_position) {
    group->map_position = PositionOf(origin);
    group->error_map = verdict.error_map();
  }

  Place place{Shorten(origin.module(), kMaxNameBytes), Shorten(origin.source(), kMaxNameBytes),
              origin.phase()};
  if (const auto known = group->places.find(place); known != group->places.end()) {
    known->second = std::min(known->second, PositionOf(origin));
  } else if (is_new || ReserveDetail()) {
    group->places.emplace(std::move(place), PositionOf(origin));
  } else {
    group->more_places = true;
  }

  if (is_new || group->ranks.contains(origin.rank()) || ReserveDetail()) {
    group->ranks.insert(origin.rank());
  } else {
    group->more_ranks = true;
  }
}

void Summary::AddSkip(std::string_view client, const v1::Verdict& verdict) {
  ++skipped_;
  if (LeavesCheckIncomplete(verdict.cause())) ++interrupted_;
  SkipGroup* group = FindGroup(skips_, verdict.cause());
  if (group == nullptr) return;
  const bool is_new = group->count++ == 0;
  group->cause = verdict.cause();
  KeepEarlier(group->first, client, verdict);

  std::string op = Shorten(verdict.origin().op(), kMaxNameBytes);
  if (is_new || group->operators.contains(op) || ReserveDetail()) {
    ++group->operators[std::move(op)];
  } else {
    group->more_operators = true;
  }
}

bool Summary::ReserveDetail() {
  if (details_ == kMaxDetails) return false;
  ++details_;
  return true;
}

}  // namespace opjudge
