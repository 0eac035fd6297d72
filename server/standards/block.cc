#include "server/standards/block.h"

#include <algorithm>
#include <cmath>

#include "server/standards/tolerance.h"

// These add nothing that the kernel uses, and each costs a compilation.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/standards/block.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opjudge::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;

// Clear of a tie, which a healthy kernel may break either way.
constexpr double kMisroundedSteps = 0.55;

template <typename T, typename Narrow>
HWY_INLINE Vector Widen(Narrow narrow) {
  if constexpr (sizeof(T) == 8) {
    return narrow;
  } else if constexpr (sizeof(T) == 4) {
    return hn::PromoteTo(Tag(), narrow);
  } else {
    const auto halves = hn::BitCast(hn::Rebind<T, Tag>(), narrow);
    return hn::PromoteTo(Tag(), hn::PromoteTo(hn::Rebind<float, Tag>(), halves));
  }
}

template <typename T, typename Stored = T>
void LoadAs(const void* data, int64_t begin, size_t count, double* lane) {
  const hn::Rebind<Stored, Tag> stored;
  const Stored* from = static_cast<const Stored*>(data) + begin;
  const size_t lanes = hn::Lanes(Tag());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(Widen<T>(hn::LoadU(stored, from + i)), Tag(), lane + i);
  }
  if (i < count) hn::StoreU(Widen<T>(hn::LoadN(stored, from + i, count - i)), Tag(), lane + i);
}

void LoadLaneFor(const Values& values, int64_t begin, int count, Lane& lane) {
  const int bytes = values.dtype->is_inexact() ? values.value_bytes() : 0;
  if (bytes == 8) return LoadAs<double>(values.data, begin, count, lane.data());
  if (bytes == 4) return LoadAs<float>(values.data, begin, count, lane.data());
  if (values.dtype->dtype == opjudge_v1_DTYPE_BFLOAT16) {
    return LoadAs<hwy::bfloat16_t, uint16_t>(values.data, begin, count, lane.data());
  }
  // Float16 has no fast path without hardware support, as Highway's emulation drops infinities.
  if (bytes == 2 && (HWY_TARGET <= HWY_AVX2 || HWY_ARCH_ARM_A64)) {
    return LoadAs<hwy::float16_t, uint16_t>(values.data, begin, count, lane.data());
  }
  for (int i = 0; i < count; ++i) lane[i] = values.At(begin + i);
  std::fill(lane.begin() + count, lane.end(), 0);
}

// 1 where `value` is misrounded toward zero, -1 where away from it, and 0 elsewhere.
HWY_INLINE Vector Lean(Vector value, Vector reference, Vector error, Vector step) {
  const Tag tag;
  const auto misrounded = hn::And(hn::Gt(error, hn::Mul(step, hn::Set(tag, kMisroundedSteps))),
                                  hn::Ne(reference, hn::Zero(tag)));
  const Vector direction = hn::Xor(hn::Sub(reference, value), reference);
  return hn::IfThenElseZero(misrounded, hn::CopySignToAbs(hn::Set(tag, 1), direction));
}

template <bool kHasBaseline>
Sums Sum(const BlockScales& scales, Block& block) {
  const Tag tag;
  const Vector zero = hn::Zero(tag);
  const Vector one = hn::Set(tag, 1);
  const Vector half = hn::Set(tag, 0.5);
  const Vector exponent_bits = hn::Set(tag, HUGE_VAL);
  const Vector step_ratio = hn::Set(tag, scales.step_ratio);
  const Vector min_step = hn::Set(tag, scales.min_step);
  const Vector slack_steps = hn::Set(tag, scales.slack_steps);
  const Vector relative_noise = hn::Set(tag, scales.noise);
  const Vector sentinel = hn::Set(tag, scales.sentinel);
  const Vector small = hn::Set(tag, scales.small);

  Vector poison = zero;  // NaN once any error is not finite
  Vector max_overshoot = hn::Set(tag, -HUGE_VAL);
  Vector max_error = zero, error_squares = zero, large = zero;
  Vector max_slack = zero, slack_squares = zero, excess_squares = zero, noise_squares = zero;
  Vector max_baseline = zero, baseline_squares = zero;
  Vector lean = zero, baseline_lean = zero, nonzero = zero;

  const size_t count = block.count;
  const bool has_spread = block.has_spread;
  for (size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const Vector device = hn::LoadU(tag, block.device.data() + i);
    const Vector reference = hn::LoadU(tag, block.reference.data() + i);
    const Vector size = hn::Abs(reference);
    const Vector error = hn::AbsDiff(device, reference);
    poison = hn::MulAdd(error, zero, poison);

    const Vector step = hn::Max(hn::Mul(hn::And(reference, exponent_bits), step_ratio), min_step);
    Vector noise = hn::Mul(size, relative_noise);
    if (has_spread) noise = hn::Max(noise, hn::LoadU(tag, block.spread.data() + i));
    Vector slack = hn::MulAdd(step, slack_steps, hn::Mul(noise, hn::Set(tag, kNoiseMargin)));
    Vector excess = hn::NegMulAdd(step, half, error);
    const Vector overshoot = hn::Sub(excess, slack);
    hn::StoreU(overshoot, tag, block.overshoot.data() + i);

    // A zero that is right says nothing, and the padding consists of those.
    const auto telling = hn::Gt(hn::Add(size, error), zero);
    max_overshoot = hn::IfThenElse(telling, hn::Max(max_overshoot, overshoot), max_overshoot);

    const auto is_large = hn::Gt(size, small);
    max_error = hn::Max(max_error, error);
    error_squares = hn::MulAdd(hn::IfThenElseZero(is_large, error), error, error_squares);
    large = hn::MaskedAddOr(large, is_large, large, one);

    const auto ordinary = hn::Lt(size, sentinel);
    slack = hn::IfThenElseZero(ordinary, slack);
    excess = hn::IfThenElseZero(ordinary, hn::Max(excess, zero));
    max_slack = hn::Max(max_slack, slack);
    slack_squares = hn::MulAdd(slack, slack, slack_squares);
    excess_squares = hn::MulAdd(excess, excess, excess_squares);
    noise_squares = hn::MulAdd(hn::IfThenElseZero(ordinary, noise), noise, noise_squares);

    lean = hn::Add(lean, Lean(device, reference, error, step));
    nonzero = hn::MaskedAddOr(nonzero, hn::Gt(size, zero), nonzero, one);

    if constexpr (kHasBaseline) {
      const Vector baseline = hn::LoadU(tag, block.baseline.data() + i);
      const Vector its_error = hn::AbsDiff(baseline, reference);
      poison = hn::MulAdd(its_error, zero, poison);
      const Vector its_excess =
          hn::IfThenElseZero(ordinary, hn::Max(hn::NegMulAdd(step, half, its_error), zero));
      max_baseline = hn::Max(max_baseline, its_excess);
      baseline_squares = hn::MulAdd(its_excess, its_excess, baseline_squares);
      baseline_lean = hn::Add(baseline_lean, Lean(baseline, reference, its_error, step));
    }
  }
  return {
      .finite = hn::ReduceSum(tag, poison) == 0,
      .max_overshoot = hn::ReduceMax(tag, max_overshoot),
      .error = {hn::ReduceMax(tag, max_error), hn::ReduceSum(tag, error_squares)},
      .large_references = static_cast<int64_t>(hn::ReduceSum(tag, large)),
      .slack = {hn::ReduceMax(tag, max_slack), hn::ReduceSum(tag, slack_squares)},
      .excess_squares = hn::ReduceSum(tag, excess_squares),
      .noise_squares = hn::ReduceSum(tag, noise_squares),
      .baseline_excess = {hn::ReduceMax(tag, max_baseline), hn::ReduceSum(tag, baseline_squares)},
      .lean = static_cast<int64_t>(hn::ReduceSum(tag, lean)),
      .baseline_lean = static_cast<int64_t>(hn::ReduceSum(tag, baseline_lean)),
      .nonzero_references = static_cast<int64_t>(hn::ReduceSum(tag, nonzero)),
  };
}

Sums SumBlockFor(const BlockScales& scales, Block& block) {
  return block.has_baseline ? Sum<true>(scales, block) : Sum<false>(scales, block);
}

}  // namespace
}  // namespace opjudge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opjudge {

HWY_EXPORT(LoadLaneFor);
HWY_EXPORT(SumBlockFor);

void LoadLane(const Values& values, int64_t begin, int count, Lane& lane) {
  HWY_DYNAMIC_DISPATCH(LoadLaneFor)(values, begin, count, lane);
}

Sums SumBlock(const BlockScales& scales, Block& block) {
  return HWY_DYNAMIC_DISPATCH(SumBlockFor)(scales, block);
}

}  // namespace opjudge
#endif
