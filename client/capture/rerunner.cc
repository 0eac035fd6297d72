#include "client/capture/rerunner.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include <algorithm>
#include <iterator>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "client/capture/copies.h"
#include "client/capture/draws.h"
#include "common/aten/for_each_tensor.h"
#include "common/aten/pack.h"
#include "common/aten/plain_dispatch.h"

namespace opjudge {
namespace {

thread_local constinit uint64_t collectives = 0;
thread_local constinit uint64_t private_draws = 0;

std::vector<at::Tensor> StatesOf(std::vector<at::Generator>& generators) {
  const PlainDispatch plain;
  std::vector<at::Tensor> states;
  for (at::Generator& generator : generators) {
    const std::scoped_lock lock(generator.mutex());
    states.push_back(generator.get_state());
  }
  return states;
}

// Returns whether one had another state.
bool PutBack(std::vector<at::Generator>& generators, const std::vector<at::Tensor>& states) {
  const PlainDispatch plain;
  bool moved = false;
  for (std::size_t index = 0; index < states.size(); ++index) {
    const std::scoped_lock lock(generators[index].mutex());
    if (generators[index].get_state().equal(states[index])) continue;
    generators[index].set_state(states[index]);
    moved = true;
  }
  return moved;
}

// Copies would not overlap. The very same tensor gets one copy.
bool WritesToAnotherArgument(const Operator& op, c10::ArrayRef<const c10::IValue> arguments) {
  bool overlaps = false;
  const auto compare = [&](const at::Tensor& written) {
    for (const c10::IValue& argument : arguments) {
      ForEachTensor(argument, [&](const at::Tensor& other) {
        overlaps |= !other.is_same(written) && other.is_alias_of(written) &&
                    at::get_overlap_status(written, other) != at::MemOverlapStatus::No;
      });
    }
  };
  for (const std::size_t index : op.mutated) ForEachTensor(arguments[index], compare);
  return overlaps;
}

}  // namespace

Rerunner::Rerunner(const Operator& op, c10::ArrayRef<const c10::IValue> arguments,
                   c10::Device device)
    : op_(op), earlier_collectives_(collectives), earlier_draws_(private_draws) {
  if (WritesToAnotherArgument(op, arguments)) {
    throw std::runtime_error("it writes to memory that its arguments share");
  }
  arguments_ = MapArguments(arguments, CopyAlike);
  for (const c10::IValue& argument : arguments_) {
    ForEachTensor(argument, [&](const at::Tensor& tensor) { inputs_.push_back(tensor); });
  }
  // PyTorch's own operators say whether they draw, and those that do are not run again.
  if (!op.is_aten) generators_ = GeneratorsOf(arguments, device);
  states_before_ = StatesOf(generators_);
}

void Rerunner::NoteCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments) {
  if (op.kind == Operator::Kind::kCollective) ++collectives;
  if (std::ranges::any_of(arguments, &c10::IValue::isGenerator)) ++private_draws;
}

void Rerunner::Begin(const std::vector<at::Tensor>& outputs) {
  if (collectives != earlier_collectives_) throw std::runtime_error("it talks to other ranks");
  outputs_ = outputs;
  if (!op_.is_aten) std::ranges::transform(outputs, std::back_inserter(saved_outputs_), CopyAlike);
  states_after_ = StatesOf(generators_);
  draws_ = PutBack(generators_, states_before_) || private_draws != earlier_draws_;
}

Rerunner::Arguments Rerunner::Changed(Change change) const {
  return MapArguments(ViewOf(arguments_), change);
}

void Rerunner::Run(Arguments arguments) {
  PutBack(generators_, states_before_);
  Snapshot::Rerun rerun{.results = arguments, .mutated = Arguments(arguments.size())};
  for (const std::size_t index : op_.mutated) rerun.mutated[index] = arguments[index];
  {
    // Autocast stays as it was for the call itself.
    const at::RecordFunctionGuard unobserved(false);
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_modes(c10::python_ks);
    op_.handle.callBoxed(rerun.results);
  }
  // A kernel may return a buffer of its own, which the program holds from the call itself.
  for (c10::IValue& result : rerun.results) {
    result = MapTensors(result, [&](const at::Tensor& tensor) {
      const auto shares = [&](const at::Tensor& output) { return output.is_alias_of(tensor); };
      if (std::ranges::none_of(outputs_, shares)) return tensor;
      overwrites_outputs_ = true;
      return CopyAlike(tensor);
    });
  }
  reruns_.push_back(std::move(rerun));
}

void Rerunner::Restore() {
  PutBack(generators_, states_after_);
  if (!overwrites_outputs_) return;
  const PlainDispatch plain;
  for (std::size_t index = 0; index < saved_outputs_.size(); ++index) {
    WithoutRepeats(outputs_[index]).copy_(WithoutRepeats(saved_outputs_[index]));
  }
}

}  // namespace opjudge
