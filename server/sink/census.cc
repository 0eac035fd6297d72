#include "server/sink/census.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/selection.h"
#include "common/text.h"

namespace opjudge {
namespace {

constexpr size_t kMaxTallies = 32768;

}  // namespace

void Census::AddAccount(const v1::Account* account) {
  if (account == nullptr) {
    ++unclosed_clients_;
    return;
  }
  captured_ += account->captured();
  for (const v1::Tally& tally : account->tallies()) {
    std::pair key(tally.kind(), Shorten(tally.what(), kShownNameBytes));
    if (tallies_.size() >= kMaxTallies && !tallies_.contains(key)) key.second = "others";
    tallies_[key] += tally.count();
  }
}

uint64_t Census::Total(v1::TallyKind kind) const {
  uint64_t total = 0;
  for (const auto& [key, count] : tallies_) total += key.first == kind ? count : 0;
  return total;
}

uint64_t Census::calls() const {
  return Accounted() + undelivered() + Total(v1::TALLY_KIND_FILTERED) +
         Total(v1::TALLY_KIND_NOT_VISIBLE) + Total(v1::TALLY_KIND_CPU_FALLBACK) +
         Total(v1::TALLY_KIND_NO_OVERFLOW);
}

std::vector<Unchecked> Census::UncheckedCounts() const {
  std::vector<Unchecked> counts;
  for (const auto& [key, count] : tallies_) {
    if (key.first == v1::TALLY_KIND_FILTER_MATCH || key.first == v1::TALLY_KIND_LOSS_SCALING)
      continue;
    counts.push_back({key.first, key.second, count});
  }
  std::ranges::stable_sort(counts, [](const Unchecked& a, const Unchecked& b) {
    return std::pair(a.kind, b.count) < std::pair(b.kind, a.count);
  });
  return counts;
}

uint64_t Census::Accounted() const {
  return judged() + skipped() + recorded_ + judged_earlier_ + Total(v1::TALLY_KIND_STALLED);
}

uint64_t Census::undelivered() const { return captured_ - std::min(captured_, Accounted()); }

std::vector<std::string> Census::Gaps() const {
  std::vector<std::string> gaps;
  if (undelivered() > 0) {
    gaps.push_back(absl::StrCat(unclosed_clients_ > 0 ? "at least " : "",
                                CountOf(undelivered(), "call was", "calls were"),
                                " captured but undelivered"));
  }
  if (const uint64_t stalled = Total(v1::TALLY_KIND_STALLED); stalled > 0) {
    gaps.push_back(absl::StrCat(CountOf(stalled, "call", "calls"),
                                " went unchecked, as the training could be held back no longer; "
                                "check on the server, or raise --max-stall or --max-spill"));
  }
  if (unclosed_clients_ > 0) {
    gaps.push_back(absl::StrCat(CountOf(unclosed_clients_, "process has", "processes have"),
                                " not finished, so calls may be missing"));
  }
  if (counts_.interrupted > 0) {
    gaps.push_back(absl::StrCat(CountOf(counts_.interrupted, "call was", "calls were"),
                                " skipped because of a crash, a time-out or a resource limit"));
  }
  if (const uint64_t lost = Total(v1::TALLY_KIND_REPLACEMENT_LOST); lost > 0) {
    gaps.push_back(absl::StrCat(CountOf(lost, "call", "calls"),
                                " kept the device's result despite --fix, as the server's answer "
                                "did not come; check on the server"));
  }
  if (Total(v1::TALLY_KIND_NOT_REPLACEABLE) > 0 && Total(v1::TALLY_KIND_REPLACED) == 0) {
    gaps.emplace_back(
        "--fix replaced nothing, as the server has no reference for those calls; "
        "add a --plugin, or --self-check improve_precision");
  }
  if (const std::vector<std::string> idle = IdleFilters(); !idle.empty()) {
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

std::vector<std::string> Census::IdleFilters() const {
  std::vector<std::string> idle;
  for (const auto& [key, matches] : tallies_) {
    if (key.first == v1::TALLY_KIND_FILTER_MATCH && matches == 0) idle.push_back(key.second);
  }
  return idle;
}

}  // namespace opjudge
