#include "common/aten/non_finite.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "common/aten/dtype.h"
#include "common/aten/pack.h"
#include "common/aten/plain_dispatch.h"

namespace opjudge {
namespace {

// One more than an exponent of all ones carries into the sign's place. This vectorizes, and takes
// one pass where `isfinite` takes four.
template <typename Bits>
bool HasNoFullExponent(const at::Tensor& dense, int fraction_bits) {
  constexpr Bits kSign = Bits{1} << (std::numeric_limits<Bits>::digits - 1);
  constexpr std::size_t kLanes = 64;
  const auto unit = static_cast<Bits>(Bits{1} << fraction_bits);
  const auto exponent = static_cast<Bits>(kSign - unit);
  std::span rest(static_cast<const Bits*>(dense.const_data_ptr()), dense.numel());
  Bits carries = 0;
  const auto add = [&](const auto values) {
    for (const Bits value : values) carries |= static_cast<Bits>((value & exponent) + unit);
  };
  for (; rest.size() >= kLanes; rest = rest.subspan(kLanes)) add(rest.template first<kLanes>());
  add(rest);
  return (carries & kSign) == 0;
}

// Real, and wide enough to have every kernel.
at::Tensor Scannable(const at::Tensor& tensor) {
  const at::Tensor values = WithoutRepeats(tensor);
  if (values.is_complex()) return at::view_as_real(values.resolve_conj());
  return values.element_size() == 1 ? values.to(at::kFloat) : values;
}

bool Any(const at::Tensor& conditions) { return conditions.any().item<bool>(); }

void AddInputs(const c10::IValue& value, std::vector<at::Tensor>& inputs) {
  if (value.isDouble()) inputs.push_back(c10::scalar_to_tensor(value.toDouble()));
  if (value.isTensor() && value.toTensor().defined()) inputs.push_back(value.toTensor());
  if (!value.isList() || value.isIntList()) return;
  for (const c10::IValue& item : value.toListRef()) AddInputs(item, inputs);
}

// What the call overwrites may hold anything.
std::vector<at::Tensor> InputsOf(const c10::FunctionSchema& schema,
                                 c10::ArrayRef<c10::IValue> arguments) {
  std::vector<at::Tensor> inputs;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const bool overwritten =
        schema.arguments()[index].is_out() || (index == 0 && schema.name().ends_with("copy_"));
    if (!overwritten) AddInputs(arguments[index], inputs);
  }
  return inputs;
}

// A mask is filled with one number: its dtype's lowest, or a far lower one before it is cast.
bool HoldsMask(const at::Tensor& input, c10::ScalarType output_type) {
  constexpr double kMildestCastFill = -1e6;
  if (!input.is_floating_point() || input.numel() == 0) return false;
  const double lowest = -InfoOf(output_type).max;
  const at::Tensor values = Scannable(input);
  const auto fill = values.min().item<double>();
  if (fill > lowest || (fill < lowest && fill > kMildestCastFill)) return false;
  return !Any(values.gt(fill).logical_and(values.lt(lowest)));
}

// As `log` makes from ones and zeros.
bool IsMask(const at::Tensor& output) {
  const at::Tensor values = Scannable(output);
  return Any(values.eq(0)) && !Any(values.ne(0).logical_and(values.isfinite()));
}

}  // namespace

bool IsFinite(const at::Tensor& tensor) {
  if ((!tensor.is_floating_point() && !tensor.is_complex()) || tensor._is_zerotensor()) return true;
  if (tensor.is_cpu() && tensor.is_non_overlapping_and_dense()) {
    const c10::ScalarType type = tensor.scalar_type();
    if (type == at::kHalf) return HasNoFullExponent<uint16_t>(tensor, 10);
    if (type == at::kBFloat16) return HasNoFullExponent<uint16_t>(tensor, 7);
    if (type == at::kFloat) return HasNoFullExponent<uint32_t>(tensor, 23);
    if (type == at::kDouble) return HasNoFullExponent<uint64_t>(tensor, 52);
  }
  const PlainDispatch plain;
  return Scannable(tensor).isfinite().all().item<bool>();
}

bool HasNanOrPlusInfinity(const at::Tensor& tensor) {
  if (IsFinite(tensor)) return false;
  const PlainDispatch plain;
  return Any(Scannable(tensor).lt(HUGE_VAL).logical_not());
}

Onset FindOnset(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                std::span<const at::Tensor> outputs) {
  const auto flawed = std::ranges::find_if_not(outputs, IsFinite);
  if (flawed == outputs.end()) return Onset::kNone;
  const PlainDispatch plain;
  const std::vector<at::Tensor> inputs = InputsOf(schema, arguments);
  if (!std::ranges::all_of(inputs, IsFinite)) {
    const bool from_mask = std::ranges::none_of(inputs, HasNanOrPlusInfinity) &&
                           std::ranges::any_of(outputs, HasNanOrPlusInfinity);
    return from_mask ? Onset::kFromMask : Onset::kNone;
  }
  const auto holds_mask = [&](const at::Tensor& input) {
    return HoldsMask(input, flawed->scalar_type());
  };
  const bool is_mask = std::ranges::none_of(outputs, HasNanOrPlusInfinity) &&
                       (std::ranges::any_of(inputs, holds_mask) ||
                        (schema.name().starts_with("aten::log") && IsMask(*flawed)));
  return is_mask ? Onset::kNone : Onset::kFromFinite;
}

}  // namespace opjudge
