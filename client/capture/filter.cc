#include "client/capture/filter.h"

#include <utility>

#include "client/capture/fork.h"

namespace opjudge {
namespace {

void NoteMatch(Outbox& outbox, std::string_view label) {
  outbox.Count(opjudge_v1_TALLY_KIND_FILTER_MATCH, label);
}

bool LeaveOut(Outbox& outbox, std::string_view label) {
  outbox.Count(opjudge_v1_TALLY_KIND_FILTERED, label);
  return false;
}

}  // namespace

Filter::Filter(Selection selection)
    : selection_(std::move(selection)),
      steps_label_("--steps " + selection_.steps.text()),
      ranks_label_("--ranks " + selection_.ranks.text()),
      sample_label_("--sample " + std::to_string(selection_.sample.value_or(0))),
      op_lists_{{"--ops", selection_.ops, MatchesOperator, false},
                {"--exclude-ops", selection_.excluded_ops, MatchesOperator, true}},
      module_lists_{{"--modules", selection_.modules, MatchesModule, false},
                    {"--exclude-modules", selection_.excluded_modules, MatchesModule, true}} {}

bool Filter::Covers(uint32_t rank, uint64_t step) const {
  return (selection_.ranks.empty() || selection_.ranks.contains(rank)) &&
         (selection_.steps.empty() || selection_.steps.contains(step));
}

bool Filter::AdmitsStep(Outbox& outbox, uint32_t rank, uint64_t step) {
  Announce(outbox);
  const bool rank_matches = selection_.ranks.contains(rank);
  if (rank_matches) NoteMatch(outbox, ranks_label_);
  if (selection_.steps.contains(step)) NoteMatch(outbox, steps_label_);
  if (Covers(rank, step)) return true;
  return LeaveOut(outbox, rank_matches || selection_.ranks.empty() ? steps_label_ : ranks_label_);
}

bool Filter::AdmitsPlace(Outbox& outbox, const Operator& op, const Position& position) {
  // Every filter sees the call, so that none is blamed for what another has left out.
  std::string_view refusal = selection_.phases.empty() ? "" : "--phase";
  for (const auto& [phase, name] : selection_.phases) {
    if (phase != position.phase) continue;
    NoteMatch(outbox, "--phase " + name);
    refusal = "";
  }
  static const Site kNowhere;
  const std::string& module = (position.site != nullptr ? *position.site : kNowhere).module;
  for (Globs& list : op_lists_) {
    if (!Admits(outbox, list, op.name) && refusal.empty()) refusal = list.flag;
  }
  for (Globs& list : module_lists_) {
    if (!Admits(outbox, list, module) && refusal.empty()) refusal = list.flag;
  }
  return refusal.empty() || LeaveOut(outbox, refusal);
}

bool Filter::AdmitsSample(Outbox& outbox, uint64_t signature) {
  return !selection_.sample || sampled_.Count(signature) < *selection_.sample ||
         LeaveOut(outbox, sample_label_);
}

// A tally that stays at 0 is how the summary learns of a filter that matched nothing.
void Filter::Announce(Outbox& outbox) {
  const auto lock = LockAgainstFork();
  if (announced_to_ == outbox.client()) return;
  announced_to_ = outbox.client();
  const auto announce = [&](const std::string& label) {
    outbox.Count(opjudge_v1_TALLY_KIND_FILTER_MATCH, label, 0);
  };
  if (!selection_.ranks.empty()) announce(ranks_label_);
  if (!selection_.steps.empty()) announce(steps_label_);
  for (const auto& [phase, name] : selection_.phases) announce("--phase " + name);
  for (std::vector<Globs>* lists : {&op_lists_, &module_lists_}) {
    for (const Globs& list : *lists) {
      for (const std::string& glob : list.globs) announce(list.flag + " " + glob);
    }
  }
}

bool Filter::Admits(Outbox& outbox, Globs& list, const std::string& name) {
  if (list.globs.empty()) return true;
  const auto lock = LockAgainstFork();
  const auto [entry, is_new] = list.matched.try_emplace(name, false);
  if (is_new) {
    for (const std::string& glob : list.globs) {
      if (!list.match(glob, name)) continue;
      entry->second = true;
      NoteMatch(outbox, list.flag + " " + glob);
    }
  }
  return entry->second != list.excludes;
}

}  // namespace opjudge
