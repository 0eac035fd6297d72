#include "client/capture/filter.h"

#include <ATen/core/Tensor.h>

#include <utility>

#include "client/capture/fork.h"
#include "xxhash.h"

namespace opjudge {
namespace {

// Past this many signatures the sample starts afresh, which judges more calls and never fewer.
constexpr std::size_t kMaxSignatures = std::size_t{1} << 20;

// Floats are left out, since a learning rate changes with every step.
class Signature {
 public:
  explicit Signature(std::string_view op) { AddBytes(op.data(), op.size()); }

  void Add(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      AddNumber(static_cast<int64_t>(tensor.scalar_type()));
      AddNumber(static_cast<int64_t>(tensor.device().type()));
      AddBytes(tensor.sizes().data(), tensor.dim() * sizeof(int64_t));
      AddBytes(tensor.strides().data(), tensor.dim() * sizeof(int64_t));
    } else if (value.isInt() || value.isBool()) {
      AddNumber(value.toScalar().toLong());
    } else if (value.isString()) {
      AddBytes(value.toStringView().data(), value.toStringView().size());
    } else if (value.isList()) {
      AddNumber(static_cast<int64_t>(value.toListRef().size()));
      for (const c10::IValue& item : value.toListRef()) Add(item);
    } else {
      AddBytes(nullptr, 0);
    }
  }

  uint64_t hash() const { return hash_; }

 private:
  void AddBytes(const void* data, std::size_t size) {
    hash_ = XXH3_64bits_withSeed(data, size, hash_);
  }
  void AddNumber(int64_t number) { AddBytes(&number, sizeof(number)); }

  uint64_t hash_ = 0;
};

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

bool Filter::AdmitsSample(Outbox& outbox, const Operator& op,
                          c10::ArrayRef<const c10::IValue> arguments) {
  if (!selection_.sample) return true;
  Signature signature(op.name);
  for (const c10::IValue& argument : arguments) signature.Add(argument);
  const auto lock = LockAgainstFork();
  if (calls_of_signature_.size() > kMaxSignatures) calls_of_signature_.clear();
  return calls_of_signature_[signature.hash()]++ < *selection_.sample ||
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
