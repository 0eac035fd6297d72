// The arithmetic of the metrics, for Highway's vectors and for a GPU thread's scalars.
//
// A vector's operations inline only into code for their own instruction set, so this file has no
// guard. It is included in each namespace that defines `Real` and the operations on it, after
// sums.h and tolerance.h.

template <typename Mask>
OPJUDGE_PORTABLE Real AddSquare(Real sum, Mask mask, Real value) {
  return IfThenElse(mask, MulAdd(value, value, sum), sum);
}

// 1 where `value` is misrounded toward zero, -1 where away from it, and 0 elsewhere, added to
// `sum`.
template <typename Mask>
OPJUDGE_PORTABLE Real AddLean(Real sum, Real value, Real reference, Real error, Real step,
                              Mask is_nonzero) {
  const auto misrounded = And(Exceeds(error, Mul(step, All(kMisroundedSteps))), is_nonzero);
  return MaskedAddOr(sum, misrounded, sum, SignOfProduct(Sub(reference, value), reference));
}

// Sums the values that `cursor` walks over, and tells it the overshoot of each.
template <bool kHasBaseline, typename Cursor>
OPJUDGE_PORTABLE Sums Sum(const BlockScales& scales, Cursor cursor) {
  const Real zero = All(0);
  const Real one = All(1);
  const Real half = All(0.5);
  const Real step_ratio = All(scales.step_ratio);
  const Real min_step = All(scales.min_step);
  const Real slack_steps = All(scales.slack_steps);
  const Real relative_noise = All(scales.noise);
  const Real sentinel = All(scales.sentinel);
  const Real small = All(scales.small);

  Real max_overshoot = All(-HUGE_VAL);
  Real max_error = zero, error_squares = zero, large = zero;
  Real max_slack = zero, slack_squares = zero, excess_squares = zero, noise_squares = zero;
  Real max_baseline = zero, baseline_squares = zero;
  Real baseline_poison = zero;  // NaN once one of its errors is not finite
  Real lean = zero, baseline_lean = zero, nonzero = zero;

  for (; cursor.HasValues(); cursor.Advance()) {
    const Real device = cursor.device();
    const Real reference = cursor.reference();
    const Real size = Abs(reference);
    const Real error = AbsDiff(reference, device);
    const auto is_nonzero = Exceeds(size, zero);

    const Real step = Max(Mul(PowerOfTwoBelow(reference), step_ratio), min_step);
    Real noise = Mul(size, relative_noise);
    if (cursor.has_spread()) noise = Max(noise, cursor.spread());
    const Real slack = MulAdd(step, slack_steps, Mul(noise, All(kNoiseMargin)));
    const Real excess = NegMulAdd(step, half, error);

    // A zero that is right says nothing, and the padding consists of those.
    const auto telling = Or(is_nonzero, Exceeds(error, zero));
    const Real overshoot = IfThenElse(telling, Sub(excess, slack), All(-HUGE_VAL));
    cursor.NoteOvershoot(overshoot);
    max_overshoot = Max(max_overshoot, overshoot);

    const auto is_large = Exceeds(size, small);
    max_error = Max(max_error, error);
    // An error that is not finite shows in this sum even where it is multiplied by zero.
    error_squares = MulAdd(IfThenElseZero(is_large, error), error, error_squares);
    large = MaskedAddOr(large, is_large, large, one);

    const auto ordinary = Exceeds(sentinel, size);
    max_slack = IfThenElse(ordinary, Max(max_slack, slack), max_slack);
    slack_squares = AddSquare(slack_squares, ordinary, slack);
    excess_squares = AddSquare(excess_squares, And(ordinary, Exceeds(excess, zero)), excess);
    noise_squares = AddSquare(noise_squares, ordinary, noise);

    lean = AddLean(lean, device, reference, error, step, is_nonzero);
    nonzero = MaskedAddOr(nonzero, is_nonzero, nonzero, one);

    if constexpr (kHasBaseline) {
      const Real baseline = cursor.baseline();
      const Real its_error = AbsDiff(reference, baseline);
      baseline_poison = MulAdd(its_error, zero, baseline_poison);
      const Real its_excess = NegMulAdd(step, half, its_error);
      const auto counts = And(ordinary, Exceeds(its_excess, zero));
      max_baseline = IfThenElse(counts, Max(max_baseline, its_excess), max_baseline);
      baseline_squares = AddSquare(baseline_squares, counts, its_excess);
      baseline_lean = AddLean(baseline_lean, baseline, reference, its_error, step, is_nonzero);
    }
  }
  Sums sums{
      .max_overshoot = Largest(max_overshoot),
      .error = {Largest(max_error), Total(error_squares)},
      .large_references = static_cast<int64_t>(Total(large)),
      .slack = {Largest(max_slack), Total(slack_squares)},
      .excess_squares = Total(excess_squares),
      .noise_squares = Total(noise_squares),
      .lean = static_cast<int64_t>(Total(lean)),
      .nonzero_references = static_cast<int64_t>(Total(nonzero)),
  };
  sums.finite = std::isfinite(sums.error.sum_of_squares);
  if constexpr (kHasBaseline) {
    sums.finite = sums.finite && Total(baseline_poison) == 0;
    sums.baseline_excess = {Largest(max_baseline), Total(baseline_squares)};
    sums.baseline_lean = static_cast<int64_t>(Total(baseline_lean));
  }
  return sums;
}
