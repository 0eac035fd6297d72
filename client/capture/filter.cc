#include "client/capture/filter.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/capture/fork.h"
#include "common/left_out_steps.h"

namespace opjudge {
namespace {

constexpr auto kMatch = opjudge_v1_TALLY_KIND_FILTER_MATCH;

bool LeaveOut(Outbox& outbox, Counter& counter) {
  counter.Add(outbox);
  return false;
}

Counter WholeSteps(const std::string& label) {
  return {opjudge_v1_TALLY_KIND_REGION, label + std::string(kWholeSteps)};
}

}  // namespace

Filter::Filter(Selection selection)
    : selection_(std::move(selection)),
      steps_matches_(kMatch, "--steps " + selection_.steps.text()),
      ranks_matches_(kMatch, "--ranks " + selection_.ranks.text()),
      other_steps_(WholeSteps("--steps " + selection_.steps.text())),
      other_ranks_(WholeSteps("--ranks " + selection_.ranks.text())),
      beyond_sample_(opjudge_v1_TALLY_KIND_FILTERED,
                     "--sample " + std::to_string(selection_.sample.value_or(0))),
      op_lists_{{{"--ops", selection_.ops, MatchesOperator, false},
                 {"--exclude-ops", selection_.excluded_ops, MatchesOperator, true}}},
      module_lists_{{{"--modules", selection_.modules, MatchesModule, false},
                     {"--exclude-modules", selection_.excluded_modules, MatchesModule, true}}},
      fixed_{"--fix", selection_.fixed_ops, MatchesOperator, false} {
  for (const auto& [phase, name] : selection_.phases) {
    phase_matches_.emplace_back(kMatch, "--phase " + name);
  }
}

bool Filter::Covers(uint32_t rank, uint64_t step) const {
  return (selection_.ranks.empty() || selection_.ranks.contains(rank)) &&
         (selection_.steps.empty() || selection_.steps.contains(step));
}

bool Filter::NeedsSite(opjudge_v1_Phase phase, bool differentiated) const {
  if (!selection_.modules.empty() || !selection_.excluded_modules.empty()) return true;
  // Any backward call may be taken, whatever has become of its forward call.
  if (selection_.phases.empty()) {
    return differentiated || (!selection_.sample && selection_.ops.empty());
  }
  // Only the site tells an optimizer's own calls from those of its closure.
  return phase == opjudge_v1_PHASE_OPTIMIZER ||
         (differentiated && std::ranges::any_of(selection_.phases, [](const auto& chosen) {
            return chosen.first == opjudge_v1_PHASE_BACKWARD;
          }));
}

bool Filter::AdmitsStep(Outbox& outbox, uint32_t rank, uint64_t step) {
  if (announced_to_ != &outbox) Announce(outbox);
  const bool rank_matches = selection_.ranks.contains(rank);
  if (rank_matches) ranks_matches_.Add(outbox);
  if (selection_.steps.contains(step)) steps_matches_.Add(outbox);
  if (Covers(rank, step)) return true;
  const auto lock = LockAgainstFork();
  if (std::exchange(counted_steps_[step % 2], step) == step) return false;
  return LeaveOut(outbox, rank_matches || selection_.ranks.empty() ? other_steps_ : other_ranks_);
}

bool Filter::AdmitsDevice(Outbox& outbox, bool on_cpu_beside_accelerator) {
  return !on_cpu_beside_accelerator || selection_.include_cpu || LeaveOut(outbox, on_cpu_);
}

bool Filter::MayFix(const Operator& op) {
  if (fixed_.globs.empty()) return false;
  const auto lock = LockAgainstFork();
  return !fixed_.MatchesOf(op.name).globs.empty();
}

bool Filter::Fixes(Outbox& outbox, const Operator& op) {
  return !fixed_.globs.empty() && Admits(outbox, fixed_, op.name);
}

bool Filter::AdmitsPlace(Outbox& outbox, const Operator& op, const Position& position, bool fixed) {
  // Every filter sees the call, so that none is blamed for what another has left out.
  Counter* refusal = selection_.phases.empty() ? nullptr : &other_phases_;
  for (std::size_t index = 0; index < selection_.phases.size(); ++index) {
    if (selection_.phases[index].first != position.phase) continue;
    phase_matches_[index].Add(outbox);
    refusal = nullptr;
  }
  static const Site kNowhere;
  const std::string& module = (position.site != nullptr ? *position.site : kNowhere).module;
  for (Globs& list : op_lists_) {
    if (!Admits(outbox, list, op.name) && !fixed && refusal == nullptr) refusal = &list.left_out;
  }
  for (Globs& list : module_lists_) {
    if (!Admits(outbox, list, module) && refusal == nullptr) refusal = &list.left_out;
  }
  return refusal == nullptr || LeaveOut(outbox, *refusal);
}

bool Filter::SampleHasRoom(Outbox& outbox, uint64_t signature) {
  return !selection_.sample || sampled_.Peek(signature) < *selection_.sample ||
         LeaveOut(outbox, beyond_sample_);
}

bool Filter::AdmitsSample(Outbox& outbox, uint64_t signature) {
  return !selection_.sample || sampled_.Count(signature) < *selection_.sample ||
         LeaveOut(outbox, beyond_sample_);
}

// A tally that stays at 0 is how the summary learns of a filter that matched nothing.
void Filter::Announce(Outbox& outbox) {
  announced_to_ = &outbox;
  if (!selection_.ranks.empty()) ranks_matches_.Add(outbox, 0);
  if (!selection_.steps.empty()) steps_matches_.Add(outbox, 0);
  for (Counter& matches : phase_matches_) matches.Add(outbox, 0);
  const auto announce = [&](const Globs& list) {
    for (const std::string& glob : list.globs) outbox.Count(kMatch, list.flag + " " + glob, 0);
  };
  std::ranges::for_each(op_lists_, announce);
  std::ranges::for_each(module_lists_, announce);
  announce(fixed_);
}

bool Filter::Admits(Outbox& outbox, Globs& list, const std::string& name) {
  if (list.globs.empty()) return true;
  const auto lock = LockAgainstFork();
  Matches& matches = list.MatchesOf(name);
  if (!std::exchange(matches.counted, true)) {
    for (const std::string& glob : matches.globs) outbox.Count(kMatch, list.flag + " " + glob);
  }
  return matches.globs.empty() == list.excludes;
}

Filter::Matches& Filter::Globs::MatchesOf(const std::string& name) {
  const auto [entry, is_new] = known.try_emplace(name);
  if (is_new) {
    std::ranges::copy_if(globs, std::back_inserter(entry->second.globs),
                         [&](const std::string& glob) { return match(glob, name); });
  }
  return entry->second;
}

}  // namespace opjudge
