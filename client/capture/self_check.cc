#include "client/capture/self_check.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include "client/capture/copies.h"
#include "client/capture/draws.h"
#include "client/capture/perturbations.h"
#include "common/aten/dtype.h"
#include "common/aten/for_each_tensor.h"
#include "common/aten/pack.h"
#include "common/aten/plain_dispatch.h"

namespace opjudge {
namespace {

constexpr int kJitterRuns = 3;
constexpr double kFarJitter = 6;
constexpr int kFarSteps = 16;
constexpr std::size_t kMaxObstacleBytes = 200;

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
  for (std::size_t index = 0; index < generators.size(); ++index) {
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

std::optional<c10::ScalarType> AutocastType(c10::DeviceType device) {
  if (!at::autocast::is_autocast_available(device) || !at::autocast::is_autocast_enabled(device))
    return std::nullopt;
  return at::autocast::get_autocast_dtype(device);
}

const DtypeInfo* NarrowestFloat(const std::vector<at::Tensor>& inputs,
                                std::optional<c10::ScalarType> autocast) {
  const DtypeInfo* narrowest = nullptr;
  const auto consider = [&](c10::ScalarType type) {
    if (narrowest == nullptr || InfoOf(type).fraction_bits < narrowest->fraction_bits) {
      narrowest = &InfoOf(type);
    }
  };
  for (const at::Tensor& input : inputs) {
    if (IsPlainFloat(input)) consider(input.scalar_type());
  }
  if (autocast) consider(*autocast);
  return narrowest;
}

}  // namespace

SelfCheck::SelfCheck(opjudge_v1_SelfCheckMode mode, const Operator& op,
                     c10::ArrayRef<const c10::IValue> arguments, c10::Device device,
                     Locator* locator)
    : mode_(mode),
      op_(op),
      device_(device),
      locator_(locator),
      earlier_collectives_(collectives),
      earlier_draws_(private_draws) {
  try {
    if (WritesToAnotherArgument(op, arguments))
      throw std::runtime_error("it writes to memory that its arguments share");
    arguments_ = MapArguments(arguments, CopyAlike);
    for (const c10::IValue& argument : arguments_) {
      ForEachTensor(argument, [&](const at::Tensor& tensor) { inputs_.push_back(tensor); });
    }
    // PyTorch's own operators say whether they draw, and those that do are not run again.
    if (!op.name.starts_with("aten::")) generators_ = GeneratorsOf(arguments, device);
    states_before_ = StatesOf(generators_);
  } catch (const std::exception& error) {
    obstacle_ = Explain(error);
  }
}

void SelfCheck::NoteCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments) {
  if (op.kind == Operator::Kind::kCollective) ++collectives;
  if (std::ranges::any_of(arguments, &c10::IValue::isGenerator)) ++private_draws;
}

void SelfCheck::Finish(Snapshot& snapshot, const std::vector<at::Tensor>& outputs) {
  outputs_ = outputs;
  opjudge_v1_SelfCheck* message = snapshot.self_check();
  opjudge_v1_SelfCheck_set_mode(message, mode_);
  if (collectives != earlier_collectives_) obstacle_ = "it talks to other ranks";
  try {
    if (obstacle_.empty()) RunAll(message);
  } catch (const std::exception& error) {
    obstacle_ = Explain(error);
  }
  if (!obstacle_.empty()) return snapshot.SetObstacle(obstacle_);
  for (const Snapshot::Rerun& rerun : reruns_) snapshot.AddRerun(rerun);
}

void SelfCheck::RunAll(opjudge_v1_SelfCheck* message) {
  const std::vector<at::Tensor> states_after = StatesOf(generators_);
  std::vector<at::Tensor> originals;
  if (!op_.name.starts_with("aten::"))
    std::ranges::transform(outputs_, std::back_inserter(originals), CopyAlike);
  const auto restore = c10::make_scope_exit([&] {
    PutBack(generators_, states_after);
    const PlainDispatch plain;
    for (std::size_t index = 0; overwrites_outputs_ && index < originals.size(); ++index) {
      WithoutRepeats(outputs_[index]).copy_(WithoutRepeats(originals[index]));
    }
  });
  draws_ = PutBack(generators_, states_before_) || private_draws != earlier_draws_;
  const std::optional<c10::ScalarType> autocast = AutocastType(device_.type());
  if (autocast) opjudge_v1_SelfCheck_set_autocast_dtype(message, InfoOf(*autocast).dtype);
  if (const DtypeInfo* working = NarrowestFloat(inputs_, autocast)) {
    opjudge_v1_SelfCheck_set_working_dtype(message, working->dtype);
  }
  switch (mode_) {
    case opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION:
    case opjudge_v1_SELF_CHECK_MODE_TO_CPU:
      return RunPrecisely(message);
    case opjudge_v1_SELF_CHECK_MODE_ADD_NOISE:
    case opjudge_v1_SELF_CHECK_MODE_BIT_NOISE:
      return RunNudged(message);
    case opjudge_v1_SELF_CHECK_MODE_CHANGE_VALUE:
      return RunSwapped(message);
    default:
      return Run(Changed(CopyAlike));
  }
}

void SelfCheck::RunPrecisely(opjudge_v1_SelfCheck* message) {
  if (draws_) throw std::runtime_error("it draws random numbers, which depend on device and dtype");
  const bool to_cpu = mode_ == opjudge_v1_SELF_CHECK_MODE_TO_CPU;
  const DtypeInfo* working = FindDtype(opjudge_v1_SelfCheck_working_dtype(message));
  if (!to_cpu) FirstFloat();
  const auto is_half = [](const at::Tensor& input) {
    return IsPlainFloat(input) && input.element_size() == 2;
  };
  c10::ScalarType type = std::ranges::any_of(inputs_, is_half) ? at::kFloat : at::kDouble;
  const auto raised = [&](const at::Tensor& tensor) {
    const at::Tensor placed = to_cpu ? tensor.cpu() : tensor;
    const bool is_narrower = IsPlainFloat(tensor) && tensor.itemsize() < c10::elementSize(type);
    return is_narrower ? placed.to(type) : CopyAlike(placed);
  };
  const auto run = [&](Change change) {
    Arguments arguments = Changed(change);
    for (c10::IValue& argument : arguments) {
      if (to_cpu && argument.isDevice()) argument = c10::Device(c10::kCPU);
    }
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    Run(std::move(arguments));
  };
  try {
    run(raised);
  } catch (const std::exception& error) {
    // The CPU's kernel is a second opinion in any precision.
    if (!to_cpu || std::exchange(type, at::kFloat) == at::kFloat) throw;
    Explain(error);
    run(raised);
  }
  if (working == nullptr) return;
  // No less than the raised dtype can show.
  const double share =
      std::ldexp(1, -std::min(working->fraction_bits + 1, InfoOf(type).fraction_bits));
  const auto run_jittered = [&](uint64_t seed, double factor) {
    at::Generator generator = at::detail::createCPUGenerator(seed);
    run([&](const at::Tensor& tensor) {
      return IsPlainFloat(tensor) ? Jittered(raised(tensor), factor * share, generator)
                                  : raised(tensor);
    });
  };
  for (int seed = 0; seed < kJitterRuns; ++seed) run_jittered(seed, 1);
  for (const double factor : {kFarJitter, -kFarJitter}) run_jittered(kJitterRuns, factor);
}

void SelfCheck::RunNudged(opjudge_v1_SelfCheck* message) {
  const at::Tensor& target = FirstFloat();
  opjudge_v1_SelfCheck_set_far_steps(message, kFarSteps);
  for (const int steps : {1, kFarSteps}) {
    Run(Changed([&](const at::Tensor& tensor) {
      if (!tensor.is_same(target)) return CopyAlike(tensor);
      return Nudged(tensor, steps, /*upward=*/mode_ == opjudge_v1_SELF_CHECK_MODE_ADD_NOISE);
    }));
  }
}

void SelfCheck::RunSwapped(opjudge_v1_SelfCheck* message) {
  const at::Tensor& target = FirstFloat();
  if (target.dim() == 0 || target.size(0) < 2) throw std::runtime_error("it has no rows to swap");
  opjudge_v1_SelfCheck_set_rows(message, target.size(0));
  for (const Rows rows : {Rows::kOuter, Rows::kMiddle}) {
    Run(Changed([&](const at::Tensor& tensor) {
      // Other operands and labels go with their rows, but a weight or a bias does not.
      const bool follows = tensor.dim() > 0 && tensor.size(0) == target.size(0) &&
                           (tensor.dim() == target.dim() || !tensor.is_floating_point());
      return follows ? WithRowsSwapped(tensor, rows) : CopyAlike(tensor);
    }));
  }
}

void SelfCheck::Run(Arguments arguments) {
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

SelfCheck::Arguments SelfCheck::Changed(Change change) const {
  return MapArguments(ViewOf(arguments_), change);
}

const at::Tensor& SelfCheck::FirstFloat() const {
  const auto first = std::ranges::find_if(inputs_, IsPlainFloat);
  if (first == inputs_.end()) throw std::runtime_error("it has no float input");
  return *first;
}

std::string SelfCheck::Explain(const std::exception& error) const {
  std::string text = locator_ != nullptr ? locator_->TakeError() : "";
  if (text.empty()) text = error.what();
  return text.substr(0, std::min(text.find('\n'), kMaxObstacleBytes));
}

}  // namespace opjudge
