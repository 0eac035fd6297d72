#include "server/replay/expectation.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <span>

#include "server/replay/tensor_logic.h"
#include "server/standards/allowance.h"

namespace opjudge {
namespace {

// Has `fill` write `count` arrays in the order of the comparison's values.
std::vector<at::Tensor> MakeArrays(const Claim& claim, const Comparison& comparison, size_t count,
                                   const auto& fill) {
  std::vector<at::Tensor> arrays(count);
  for (at::Tensor& array : arrays) {
    array = AsReal(claim.tensor.new_empty_strided(
        {comparison.sizes.data(), comparison.sizes.size()},
        {comparison.strides.data(), comparison.strides.size()},
        claim.tensor.is_complex() ? at::kComplexDouble : at::kDouble));
  }
  const auto values = [&](size_t index) {
    return index < count ? std::span(arrays[index].data_ptr<double>(), arrays[index].numel())
                         : std::span<double>();
  };
  fill(Allowances{values(0), values(1), values(2)});
  // Float is ample beside a narrower one, and halves the file.
  if (comparison.device.value_bytes() < 4) {
    for (at::Tensor& array : arrays) array = array.to(at::kFloat);
  }
  return arrays;
}

}  // namespace

Expectation ExpectCalibrated(const Claim& claim, const Evidence& evidence,
                             const Tolerance& tolerance, const Assessment& assessment) {
  Expectation expectation{claim, opjudge_v1_DEMAND_VALUES};
  if (Exceeds(assessment, opjudge_v1_METRIC_RMS_RATIO)) {
    expectation.demand = opjudge_v1_DEMAND_NORM;
    expectation.limit = assessment.limits.excess_norm;
  } else if (Exceeds(assessment, opjudge_v1_METRIC_BIAS_RATIO)) {
    expectation.demand = opjudge_v1_DEMAND_LEAN;
    expectation.limit = assessment.limits.lean;
  }
  const Operands operands(claim, evidence.reference, evidence.baseline, evidence.spread);
  const Comparison comparison = operands.comparison();
  expectation.arrays = MakeArrays(
      claim, comparison, expectation.demand == opjudge_v1_DEMAND_VALUES ? 2 : 3,
      [&](const Allowances& out) { FillCalibrated(comparison, tolerance, assessment, out); });
  return expectation;
}

Expectation ExpectExact(const Claim& claim, const at::Tensor& reference, const at::Tensor& baseline,
                        bool flush_to_zero) {
  if (!IsInexact(claim.tensor.scalar_type())) {
    return {claim,
            opjudge_v1_DEMAND_VALUES,
            {baseline.to(at::kLong), at::zeros(baseline.sizes(), at::kFloat)}};
  }
  const Operands operands(claim, reference, baseline);
  const Comparison comparison = operands.comparison();
  return {claim, opjudge_v1_DEMAND_VALUES,
          MakeArrays(claim, comparison, 2,
                     [&](const Allowances& out) { FillExact(comparison, flush_to_zero, out); })};
}

std::vector<Expectation> ExpectForms(std::span<const Claim> claims, const Outcome& outcome,
                                     bool is_raised) {
  std::vector<Expectation> expectations;
  for (const Claim& claim : claims) {
    const at::Tensor model = claim.specified ? FindIn(outcome, claim) : at::Tensor();
    if (!model.defined()) continue;
    Expectation form{
        .claim = claim, .demand = opjudge_v1_DEMAND_FORM, .shape = model.sizes().vec()};
    if (!is_raised || !IsInexact(model.scalar_type())) form.dtype = model.scalar_type();
    const c10::ScalarType claimed = claim.tensor.scalar_type();
    if (claim.tensor.sizes() != model.sizes() || form.dtype.value_or(claimed) != claimed) {
      expectations.push_back(std::move(form));
    }
  }
  return expectations;
}

Expectation ExpectDistribution(const Claim& claim, const at::Tensor& draws) {
  // Two samples of one distribution are further apart in rank about once in 10^9.
  constexpr double kRanksPerRoot = 4.6;
  const at::Tensor sorted = std::get<0>(AsReal(draws).to(at::kDouble).flatten().sort());
  const int64_t count = sorted.numel();
  const auto reach = static_cast<int64_t>(std::ceil(kRanksPerRoot * std::sqrt(count)));
  const at::Tensor ranks = at::arange(count);
  const at::Tensor low = sorted.index_select(0, (ranks - reach).clamp_min(0));
  const at::Tensor high = sorted.index_select(0, (ranks + reach).clamp_max(count - 1));
  const at::Tensor in_tail = ranks.lt(reach).logical_or(ranks.ge(count - reach));
  return {claim,
          opjudge_v1_DEMAND_SORTED,
          {(low + high) / 2, ((high - low) / 2).masked_fill(in_tail, HUGE_VAL)}};
}

Expectation ExpectChange(const Claim& claim) {
  const at::Tensor values = AsReal(claim.tensor);
  return {claim,
          opjudge_v1_DEMAND_CHANGE,
          {values.to(values.is_floating_point() ? at::kDouble : at::kLong)}};
}

void Excuse(const at::Tensor& mask, Expectation& expectation) {
  for (size_t index = 1; index < expectation.arrays.size(); ++index) {
    expectation.arrays[index].masked_fill_(mask, HUGE_VAL);
  }
}

bool Widen(const Claim& whole, Expectation& expectation) {
  const at::Tensor& part = expectation.claim.tensor;
  if (expectation.arrays.size() < 2 || !part.is_alias_of(whole.tensor) || part.is_complex() ||
      !whole.tensor.is_non_overlapping_and_dense()) {
    return false;
  }
  for (at::Tensor& array : expectation.arrays) {
    const at::Tensor wide =
        array.new_empty_strided(whole.tensor.sizes(), whole.tensor.strides()).zero_();
    if (&array != expectation.arrays.data()) wide.fill_(HUGE_VAL);
    wide.as_strided(part.sizes(), part.strides(), part.storage_offset()).copy_(array);
    array = wide;
  }
  expectation.claim = whole;
  return true;
}

at::Tensor RatiosOf(const Expectation& expectation) {
  if (expectation.arrays.size() < 2) return {};
  const at::Tensor& expected = expectation.arrays[0];
  const at::Tensor& allowed = expectation.arrays[1];
  at::Tensor actual = AsReal(expectation.claim.tensor).to(expected.scalar_type());
  if (expectation.demand == opjudge_v1_DEMAND_SORTED) actual = std::get<0>(actual.flatten().sort());
  at::Tensor right = Same(actual, expected).logical_or(allowed.isinf());
  if (expectation.demand == opjudge_v1_DEMAND_VALUES_OR_ZERO) right.logical_or_(actual.eq(0));
  return (actual - expected)
      .to(allowed.scalar_type())
      .abs_()
      .div_(allowed)
      .nan_to_num_(HUGE_VAL)
      .masked_fill_(right, 0);
}

}  // namespace opjudge
