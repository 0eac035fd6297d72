#include "server/standards/tally.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "server/standards/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/standards/tally.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opjudge::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;

HWY_INLINE Vector All(double value) { return hn::Set(Tag(), value); }

// Zeros from `count` on.
HWY_INLINE Vector Load(const Lane& lane, size_t index, size_t count) {
  return hn::LoadN(Tag(), lane.data() + index, count - index);
}

HWY_INLINE void Count(hn::Mask<Tag> condition, Vector& total) {
  total = hn::MaskedAddOr(total, condition, total, All(1));
}

HWY_INLINE Vector Step(Vector value, Vector ratio, Vector least) {
  return hn::Max(hn::Mul(hn::And(value, All(HUGE_VAL)), ratio), least);
}

double MaxMagnitudeFor(const Lane& lane, int count) {
  Vector max = All(0), poison = All(0);
  for (int i = 0; i < count; i += static_cast<int>(hn::Lanes(Tag()))) {
    const Vector value = Load(lane, i, count);
    max = hn::Max(max, hn::Abs(value));
    poison = hn::MulAdd(value, All(0), poison);
  }
  return hn::ReduceMax(Tag(), max) + hn::ReduceSum(Tag(), poison);
}

Angle MeasureAngle(const Lane& outputs, const Lane& references, int count) {
  const Tag tag;
  const double max_output = MaxMagnitudeFor(outputs, count);
  const double max_reference = MaxMagnitudeFor(references, count);
  const Vector output_scale = All(1 / std::max(max_output, DBL_MIN));
  const Vector reference_scale = All(1 / std::max(max_reference, DBL_MIN));
  Vector product = All(0), output_squares = All(0), reference_squares = All(0);
  for (int i = 0; i < count; i += static_cast<int>(hn::Lanes(tag))) {
    const Vector output = hn::Mul(Load(outputs, i, count), output_scale);
    const Vector reference = hn::Mul(Load(references, i, count), reference_scale);
    product = hn::MulAdd(output, reference, product);
    output_squares = hn::MulAdd(output, output, output_squares);
    reference_squares = hn::MulAdd(reference, reference, reference_squares);
  }
  return {max_output, max_reference, hn::ReduceSum(tag, product),
          hn::ReduceSum(tag, output_squares), hn::ReduceSum(tag, reference_squares)};
}

Tally TallyBlockFor(const Thresholds& limits, const Lane& outputs, const Lane& references,
                    int count) {
  const Tag tag;
  const Vector zero = All(0);
  const Vector step_ratio = All(2 * UnitRoundoff(*limits.dtype));
  const Vector min_step = All(RoundingStep(*limits.dtype, 0));
  const Vector grid_ratio = All(2 * UnitRoundoff(*limits.rounded_to));
  const Vector min_grid = All(RoundingStep(*limits.rounded_to, 0));

  Vector max_error = zero, max_unforgiven = zero;
  Vector misses_100 = zero, misses_1000 = zero, misses_10000 = zero;
  Vector unequal = zero, above = zero, below = zero;
  Vector max_ulp = zero, ulp_sum = zero, over_ulp_limit = zero;
  Vector large = zero, small_errors = zero, max_relative = zero, relative_sum = zero;
  Vector error_squares = zero, reference_squares = zero;
  Vector absolute_large = zero, over_atol = zero, over_rtol = zero;

  // The padding is small and right, so nothing here counts it.
  for (int i = 0; i < count; i += static_cast<int>(hn::Lanes(tag))) {
    const Vector output = Load(outputs, i, count);
    const Vector reference = Load(references, i, count);
    const Vector size = hn::Abs(reference);
    const Vector error = hn::AbsDiff(output, reference);
    const Vector relative = hn::Div(error, hn::Add(size, All(limits.epsilon)));
    const Vector step = Step(reference, step_ratio, min_step);
    max_error = hn::Max(max_error, error);

    const auto unforgiven = hn::Ge(error, hn::Mul(step, All(limits.forgiven_steps)));
    max_unforgiven = hn::Max(max_unforgiven, hn::IfThenElseZero(unforgiven, error));
    Count(hn::And(unforgiven, hn::Ge(relative, All(kDualLimits[0]))), misses_100);
    Count(hn::And(unforgiven, hn::Ge(relative, All(kDualLimits[1]))), misses_1000);
    Count(hn::And(unforgiven, hn::Ge(relative, All(kDualLimits[2]))), misses_10000);

    const Vector grid = Step(reference, grid_ratio, min_grid);
    const Vector rounded = hn::Mul(hn::Round(hn::Div(reference, grid)), grid);
    Count(hn::Ne(output, reference), unequal);
    Count(hn::Gt(output, rounded), above);
    Count(hn::Lt(output, rounded), below);

    // At zero, msprobe takes the step at one.
    const Vector ulp = hn::Div(error, hn::IfThenElse(hn::Eq(size, zero), step_ratio, step));
    max_ulp = hn::Max(max_ulp, ulp);
    ulp_sum = hn::Add(ulp_sum, ulp);
    Count(hn::Gt(ulp, All(limits.ulp_limit)), over_ulp_limit);

    const auto is_large = hn::Gt(size, All(limits.small));
    Count(is_large, large);
    Count(hn::AndNot(is_large, hn::Gt(error, All(limits.atol))), small_errors);
    max_relative = hn::Max(max_relative, hn::IfThenElseZero(is_large, relative));
    relative_sum = hn::Add(relative_sum, hn::IfThenElseZero(is_large, relative));
    error_squares = hn::MulAdd(hn::IfThenElseZero(is_large, error), error, error_squares);
    reference_squares = hn::MulAdd(hn::IfThenElseZero(is_large, size), size, reference_squares);

    const auto by_rtol = hn::Gt(size, All(limits.absolute_small));
    Count(by_rtol, absolute_large);
    Count(hn::AndNot(by_rtol, hn::Gt(error, All(limits.absolute_atol))), over_atol);
    Count(hn::And(by_rtol, hn::Gt(relative, All(limits.absolute_rtol))), over_rtol);
  }
  return {
      .angle = MeasureAngle(outputs, references, count),
      .max_error = hn::ReduceMax(tag, max_error),
      .max_unforgiven_error = hn::ReduceMax(tag, max_unforgiven),
      .dual_misses = {hn::ReduceSum(tag, misses_100), hn::ReduceSum(tag, misses_1000),
                      hn::ReduceSum(tag, misses_10000)},
      .unequal = hn::ReduceSum(tag, unequal),
      .above = hn::ReduceSum(tag, above),
      .below = hn::ReduceSum(tag, below),
      .max_ulp = hn::ReduceMax(tag, max_ulp),
      .ulp_sum = hn::ReduceSum(tag, ulp_sum),
      .over_ulp_limit = hn::ReduceSum(tag, over_ulp_limit),
      .values = static_cast<double>(count),
      .small = count - hn::ReduceSum(tag, large),
      .small_errors = hn::ReduceSum(tag, small_errors),
      .max_relative_error = hn::ReduceMax(tag, max_relative),
      .relative_error_sum = hn::ReduceSum(tag, relative_sum),
      .error_squares = hn::ReduceSum(tag, error_squares),
      .reference_squares = hn::ReduceSum(tag, reference_squares),
      .absolute_small = count - hn::ReduceSum(tag, absolute_large),
      .over_atol = hn::ReduceSum(tag, over_atol),
      .over_rtol = hn::ReduceSum(tag, over_rtol),
  };
}

}  // namespace
}  // namespace opjudge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opjudge {
namespace {

double MaxOrNan(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }

double Shrinkage(double old_max, double new_max) {
  return std::max(old_max, DBL_MIN) / std::max(new_max, DBL_MIN);
}

}  // namespace

HWY_EXPORT(MaxMagnitudeFor);
HWY_EXPORT(TallyBlockFor);

double MaxMagnitude(const Lane& lane, int count) {
  return HWY_DYNAMIC_DISPATCH(MaxMagnitudeFor)(lane, count);
}

Tally TallyBlock(const Thresholds& thresholds, const Lane& output, const Lane& reference,
                 int count) {
  return HWY_DYNAMIC_DISPATCH(TallyBlockFor)(thresholds, output, reference, count);
}

void Angle::Add(const Angle& part) {
  Angle total{MaxOrNan(max_output, part.max_output), MaxOrNan(max_reference, part.max_reference)};
  for (const Angle& term : {*this, part}) {
    const double output = Shrinkage(term.max_output, total.max_output);
    const double reference = Shrinkage(term.max_reference, total.max_reference);
    total.product += term.product * output * reference;
    total.output_squares += term.output_squares * output * output;
    total.reference_squares += term.reference_squares * reference * reference;
  }
  *this = total;
}

double Angle::Cosine() const {
  return std::clamp(product / std::sqrt(output_squares * reference_squares), -1.0, 1.0);
}

void Tally::Add(const Tally& part) {
  angle.Add(part.angle);
  for (double Tally::* max : {&Tally::max_error, &Tally::max_unforgiven_error, &Tally::max_ulp,
                              &Tally::max_relative_error}) {
    this->*max = MaxOrNan(this->*max, part.*max);
  }
  for (double Tally::* sum :
       {&Tally::unequal, &Tally::above, &Tally::below, &Tally::ulp_sum, &Tally::over_ulp_limit,
        &Tally::values, &Tally::small, &Tally::small_errors, &Tally::relative_error_sum,
        &Tally::error_squares, &Tally::reference_squares, &Tally::absolute_small, &Tally::over_atol,
        &Tally::over_rtol}) {
    this->*sum += part.*sum;
  }
  for (size_t i = 0; i < dual_misses.size(); ++i) dual_misses[i] += part.dual_misses[i];
}

}  // namespace opjudge
#endif
