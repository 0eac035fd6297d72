#include "server/standards/block.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "server/standards/highway_targets.h"
#include "server/standards/raw.h"
#include "server/standards/tolerance.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/standards/block.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opjudge::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Real = hn::Vec<Tag>;

// Highway's emulation of float16 drops infinities, so it takes hardware support.
constexpr bool kLoadsFloat16 = HWY_TARGET <= HWY_AVX2 || HWY_ARCH_ARM_A64;

using hn::Abs, hn::AbsDiff, hn::And, hn::IfThenElse, hn::IfThenElseZero, hn::MaskedAddOr, hn::Max,
    hn::Mul, hn::MulAdd, hn::NegMulAdd, hn::Or, hn::Sub;

HWY_INLINE Real All(double value) { return hn::Set(Tag(), value); }
HWY_INLINE Real PowerOfTwoBelow(Real value) { return And(value, All(HUGE_VAL)); }
HWY_INLINE Real SignOfProduct(Real a, Real b) { return hn::CopySignToAbs(All(1), hn::Xor(a, b)); }
// For a `bound` that is not negative. The bits then compare as integers do, which AVX-512 does
// twice as fast on AMD's processors.
HWY_INLINE hn::Mask<Tag> Exceeds(Real value, Real bound) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
    const hn::RebindToSigned<Tag> bits;
    return hn::RebindMask(Tag(), hn::Gt(hn::BitCast(bits, value), hn::BitCast(bits, bound)));
  }
  return hn::Gt(value, bound);
}
HWY_INLINE double Total(Real values) { return hn::ReduceSum(Tag(), values); }
HWY_INLINE double Largest(Real values) { return hn::ReduceMax(Tag(), values); }

#include "server/standards/sum-inl.h"

template <typename T>
using Stored = std::conditional_t<sizeof(T) == 2, uint16_t, T>;

template <typename T, typename Narrow>
HWY_INLINE Real Widen(Narrow narrow) {
  if constexpr (sizeof(T) == 8) {
    return narrow;
  } else if constexpr (sizeof(T) == 4) {
    return hn::PromoteTo(Tag(), narrow);
  } else {
    const auto halves = hn::BitCast(hn::Rebind<T, Tag>(), narrow);
    return hn::PromoteTo(Tag(), hn::PromoteTo(hn::Rebind<float, Tag>(), halves));
  }
}

template <typename T>
HWY_INLINE Real Load(const Stored<T>* from) {
  return Widen<T>(hn::LoadU(hn::Rebind<Stored<T>, Tag>(), from));
}

template <typename T>
const Stored<T>* From(const Values& values, int64_t begin) {
  return values.present() ? static_cast<const Stored<T>*>(values.data) + begin : nullptr;
}

template <typename T>
void LoadAs(const Values& values, int64_t begin, size_t count, double* lane) {
  const hn::Rebind<Stored<T>, Tag> stored;
  const Stored<T>* from = From<T>(values, begin);
  const size_t lanes = hn::Lanes(Tag());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(Load<T>(from + i), Tag(), lane + i);
  if (i < count) hn::StoreU(Widen<T>(hn::LoadN(stored, from + i, count - i)), Tag(), lane + i);
}

template <typename T>
bool Holds(const Values& values) {
  if (!values.dtype->is_inexact() || values.value_bytes() != sizeof(T)) return false;
  if (std::is_same_v<T, hwy::float16_t> && !kLoadsFloat16) return false;
  return std::is_same_v<T, hwy::bfloat16_t> == (values.dtype->dtype == opjudge_v1_DTYPE_BFLOAT16);
}

void LoadLaneFor(const Values& values, int64_t begin, int count, Lane& lane) {
  using hwy::bfloat16_t, hwy::float16_t;
  if (Holds<double>(values)) return LoadAs<double>(values, begin, count, lane.data());
  if (Holds<float>(values)) return LoadAs<float>(values, begin, count, lane.data());
  if (Holds<bfloat16_t>(values)) return LoadAs<bfloat16_t>(values, begin, count, lane.data());
  if (Holds<float16_t>(values)) return LoadAs<float16_t>(values, begin, count, lane.data());
  const RawValues raw = Raw(values);
  for (int i = 0; i < count; ++i) lane[i] = raw.At(begin + i);
  std::fill(lane.begin() + count, lane.end(), 0);
}

// Walks over an output and its baseline of type `Output`, and the rest of type `Raised`.
template <typename Output, typename Raised, bool kPrefetches>
struct VectorCursor {
  const Stored<Output>* devices;
  const Stored<Raised>* references;
  const Stored<Output>* baselines;
  const Stored<Raised>* spreads;
  double* overshoots;
  size_t count;
  size_t i = 0;

  HWY_INLINE bool HasValues() const { return i < count; }
  HWY_INLINE void Advance() { i += hn::Lanes(Tag()); }
  HWY_INLINE bool has_spread() const { return spreads != nullptr; }
  HWY_INLINE Real device() const { return Fetch<Output>(devices); }
  HWY_INLINE Real reference() const { return Fetch<Raised>(references); }
  HWY_INLINE Real baseline() const { return Fetch<Output>(baselines); }
  HWY_INLINE Real spread() const { return Fetch<Raised>(spreads); }
  HWY_INLINE void NoteOvershoot(Real overshoot) { hn::StoreU(overshoot, Tag(), overshoots + i); }

  template <typename T>
  HWY_INLINE Real Fetch(const Stored<T>* values) const {
    // The loop is too long for the processor to run far enough ahead by itself.
    if constexpr (kPrefetches) hwy::Prefetch(values + i + kBlockValues);
    return Load<T>(values + i);
  }
};

Sums SumBlockFor(const BlockScales& scales, Block& block) {
  VectorCursor<double, double, false> cursor{
      block.device.data(),    block.reference.data(),
      block.baseline.data(),  block.has_spread ? block.spread.data() : nullptr,
      block.overshoot.data(), static_cast<size_t>(block.count)};
  return block.has_baseline ? Sum<true>(scales, cursor) : Sum<false>(scales, cursor);
}

Sums SumPaddingFor(const BlockScales& scales, int64_t count) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Tag()));
  const int64_t zeros = (lanes - count % lanes) % lanes;
  const double slack = zeros > 0 ? scales.min_step * scales.slack_steps : 0;
  return {.max_overshoot = -HUGE_VAL,
          .slack = {std::max(slack, 0.0), static_cast<double>(zeros) * slack * slack}};
}

template <typename Output, typename Raised, bool kHasBaseline>
Sums SumDirectly(const BlockScales& scales, const Comparison& comparison, int64_t begin,
                 Lane& overshoot) {
  VectorCursor<Output, Raised, true> cursor{From<Output>(comparison.device, begin),
                                            From<Raised>(comparison.reference, begin),
                                            From<Output>(comparison.baseline, begin),
                                            From<Raised>(comparison.spread, begin),
                                            overshoot.data(),
                                            kBlockValues};
  return Sum<kHasBaseline>(scales, cursor);
}

template <typename Output, typename Raised>
DirectSum DirectSumAs(const Comparison& comparison) {
  if (!Holds<Output>(comparison.device) || !Holds<Raised>(comparison.reference)) return nullptr;
  if (comparison.spread.present() && !Holds<Raised>(comparison.spread)) return nullptr;
  if (!comparison.baseline.present()) return SumDirectly<Output, Raised, false>;
  return Holds<Output>(comparison.baseline) ? SumDirectly<Output, Raised, true> : nullptr;
}

DirectSum FindDirectSumFor(const Comparison& comparison) {
  if (const DirectSum sum = DirectSumAs<float, double>(comparison)) return sum;
  if (const DirectSum sum = DirectSumAs<hwy::bfloat16_t, float>(comparison)) return sum;
  return DirectSumAs<hwy::float16_t, float>(comparison);
}

}  // namespace
}  // namespace opjudge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opjudge {

HWY_EXPORT(LoadLaneFor);
HWY_EXPORT(SumBlockFor);
HWY_EXPORT(SumPaddingFor);
HWY_EXPORT(FindDirectSumFor);

void LoadLane(const Values& values, int64_t begin, int count, Lane& lane) {
  HWY_DYNAMIC_DISPATCH(LoadLaneFor)(values, begin, count, lane);
}

Sums SumBlock(const BlockScales& scales, Block& block) {
  return HWY_DYNAMIC_DISPATCH(SumBlockFor)(scales, block);
}

Sums SumPadding(const BlockScales& scales, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumPaddingFor)(scales, count);
}

DirectSum FindDirectSum(const Comparison& comparison) {
  return HWY_DYNAMIC_DISPATCH(FindDirectSumFor)(comparison);
}

}  // namespace opjudge
#endif
