#include "server/report/summary.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "server/report/names.h"
#include "server/report/outputs.h"
#include "server/sink/cause.h"

namespace opjudge {
namespace {

constexpr size_t kMaxGroups = 2048;
constexpr size_t kMaxDetails = 32768;  // places, ranks and skipped operators, of all groups
constexpr size_t kMaxLastCalls = 8;
constexpr size_t kMaxReasonBytes = 600;

void KeepEarlier(FirstCall& first, std::string_view client, const v1::Verdict& verdict) {
  const v1::Origin& origin = verdict.origin();
  const CallPosition position = PositionOf(origin);
  if (position > first.position) return;
  std::string id = CallId(Shorten(client, kShownNameBytes), origin.sequence());
  if (position == first.position && !first.id.empty() && id >= first.id) return;
  first = {position, std::move(id), Shorten(origin.op(), kShownNameBytes),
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
  Count(verdict);
  overflows_.Add(client, verdict);
  if (verdict.status() == v1::STATUS_PASS) {
    contrast_.AddPass(verdict);
  } else if (verdict.status() == v1::STATUS_FAIL) {
    AddTo(failures_, client, verdict);
  } else if (verdict.status() == v1::STATUS_WARN) {
    AddTo(warnings_, client, verdict);
  } else {
    AddSkip(client, verdict);
  }
}

void Summary::AddClient(const v1::Account* account) {
  AddAccount(account);
  if (account == nullptr) return;
  for (const v1::Tally& tally : account->tallies()) {
    if (tally.kind() == v1::TALLY_KIND_LOSS_SCALING) overflows_.NoteLossScaling();
  }
  if (account->has_last_call()) {
    last_calls_.push_back({account->last_call(), account->last_call_returned()});
    std::ranges::stable_sort(last_calls_, {}, [](const LastCall& call) {
      return std::pair(call.returned, call.origin.rank());
    });
    if (last_calls_.size() > kMaxLastCalls) last_calls_.pop_back();
  }
}

std::vector<FailureGroup> Summary::Findings(const FailureGroups& groups,
                                            std::string_view verb) const {
  std::vector<FailureGroup> findings;
  for (const FailureGroup* group :
       SortedGroups(groups, [](const FailureGroup* group) { return group->first.position; })) {
    findings.push_back(*group);
    findings.back().contrast =
        contrast_.Describe(group->first.op, verb, TraitsOfAll(groups, group->first.op));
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
      FindGroup(groups, {Shorten(origin.op(), kShownNameBytes), dtype, verdict.cause()});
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

  Place place{Shorten(origin.module(), kShownNameBytes), Shorten(origin.source(), kShownNameBytes),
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
  SkipGroup* group = FindGroup(skips_, verdict.cause());
  if (group == nullptr) return;
  const bool is_new = group->count++ == 0;
  group->cause = verdict.cause();
  KeepEarlier(group->first, client, verdict);

  std::string op = Shorten(verdict.origin().op(), kShownNameBytes);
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
