#include "client/capture/self_check.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/autocast_mode.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "client/capture/copies.h"
#include "client/capture/perturbations.h"
#include "common/aten/dtype.h"

namespace opjudge {
namespace {

constexpr int kJitterRuns = 3;
constexpr double kFarJitter = 6;
constexpr int kFarSteps = 16;
constexpr std::size_t kMaxObstacleBytes = 200;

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
    : mode_(mode), device_(device.type()), locator_(locator) {
  try {
    rerunner_.emplace(op, arguments, device);
  } catch (const std::exception& error) {
    obstacle_ = TakeReason(error);
  }
}

void SelfCheck::Finish(Snapshot& snapshot, const std::vector<at::Tensor>& outputs) {
  opjudge_v1_SelfCheck* message = snapshot.self_check();
  opjudge_v1_SelfCheck_set_mode(message, mode_);
  if (!rerunner_) return snapshot.SetObstacle(obstacle_);
  try {
    rerunner_->Begin(outputs);
    RunAll(message);
  } catch (const std::exception& error) {
    obstacle_ = TakeReason(error);
  }
  rerunner_->Restore();
  if (!obstacle_.empty()) return snapshot.SetObstacle(obstacle_);
  for (const Snapshot::Rerun& rerun : rerunner_->reruns()) snapshot.AddRerun(rerun);
}

void SelfCheck::RunAll(opjudge_v1_SelfCheck* message) {
  const std::optional<c10::ScalarType> autocast = AutocastType(device_);
  if (autocast) opjudge_v1_SelfCheck_set_autocast_dtype(message, InfoOf(*autocast).dtype);
  const DtypeInfo* working = NarrowestFloat(rerunner_->inputs(), autocast);
  if (working != nullptr) opjudge_v1_SelfCheck_set_working_dtype(message, working->dtype);
  switch (mode_) {
    case opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION:
    case opjudge_v1_SELF_CHECK_MODE_TO_CPU:
      return RunPrecisely(working);
    case opjudge_v1_SELF_CHECK_MODE_ADD_NOISE:
    case opjudge_v1_SELF_CHECK_MODE_BIT_NOISE:
      return RunNudged(message);
    case opjudge_v1_SELF_CHECK_MODE_CHANGE_VALUE:
      return RunSwapped(message);
    default:
      return rerunner_->Run(rerunner_->Changed(CopyAlike));
  }
}

void SelfCheck::RunPrecisely(const DtypeInfo* working) {
  if (rerunner_->draws()) {
    throw std::runtime_error("it draws random numbers, which depend on device and dtype");
  }
  const bool to_cpu = mode_ == opjudge_v1_SELF_CHECK_MODE_TO_CPU;
  if (!to_cpu) FirstFloat();  // throws if there is nothing to raise
  const auto is_half = [](const at::Tensor& input) {
    return IsPlainFloat(input) && input.element_size() == 2;
  };
  c10::ScalarType type =
      std::ranges::any_of(rerunner_->inputs(), is_half) ? at::kFloat : at::kDouble;
  const auto raised = [&](const at::Tensor& tensor) {
    const at::Tensor placed = to_cpu ? tensor.cpu() : tensor;
    const bool is_narrower = IsPlainFloat(tensor) && tensor.itemsize() < c10::elementSize(type);
    return is_narrower ? placed.to(type) : CopyAlike(placed);
  };
  const auto run = [&](Rerunner::Change change) {
    Rerunner::Arguments arguments = rerunner_->Changed(change);
    for (c10::IValue& argument : arguments) {
      if (to_cpu && argument.isDevice()) argument = c10::Device(c10::kCPU);
    }
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    rerunner_->Run(std::move(arguments));
  };
  try {
    run(raised);
  } catch (const std::exception& error) {
    // The CPU's kernel is a second opinion in any precision, so this error is dropped.
    if (!to_cpu || std::exchange(type, at::kFloat) == at::kFloat) throw;
    TakeReason(error);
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
    rerunner_->Run(rerunner_->Changed([&](const at::Tensor& tensor) {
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
    rerunner_->Run(rerunner_->Changed([&](const at::Tensor& tensor) {
      // Other operands and labels go with their rows, but a weight or a bias does not.
      const bool follows = tensor.dim() > 0 && tensor.size(0) == target.size(0) &&
                           (tensor.dim() == target.dim() || !tensor.is_floating_point());
      return follows ? WithRowsSwapped(tensor, rows) : CopyAlike(tensor);
    }));
  }
}

const at::Tensor& SelfCheck::FirstFloat() const {
  const auto first = std::ranges::find_if(rerunner_->inputs(), IsPlainFloat);
  if (first == rerunner_->inputs().end()) throw std::runtime_error("it has no float input");
  return *first;
}

std::string SelfCheck::TakeReason(const std::exception& error) const {
  std::string text = locator_ != nullptr ? locator_->TakeError() : "";
  if (text.empty()) text = error.what();
  return text.substr(0, std::min(text.find('\n'), kMaxObstacleBytes));
}

}  // namespace opjudge
