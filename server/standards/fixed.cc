#include "server/standards/fixed.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <format>
#include <utility>

#include "server/standards/exact.h"

namespace opjudge {
namespace {

struct Constants {
  double small;
  double rtol;
  // What msprobe documents. Its code has the next two instead.
  double atol;
  double absolute_atol;
  double benchmark_atol;
  // No ratio is taken against less. CANN's small values end here too.
  double floor;
  double ulp_limit;
  double accumulative_bound;
  double balance_limit;
};

constexpr Constants kFloat32{0x1p-20, 0x1p-20, 0x1p-30, 0x1p-30, 0x1p-30,
                             0x1p-14, 32,      0x1p-11, 0x1p-14};
constexpr Constants kFloat16{0x1p-10, 0x1p-10, 0x1p-16, 0x1p-16, 1e-16,
                             0x1p-11, 1,       0x1p-8,  0x1p-20};
constexpr Constants kBfloat16{0x1p-10, 0x1p-8, 0x1p-16, 1e-16, 1e-16, 0x1p-8, 1, 0x1p-7, 0x1p-7};

// How many times the peer's maximum relative error, and its mean one or its RMSE, each level
// allows.
constexpr std::array kMaxLimits = {10.0, 5.0, 2.0};
constexpr std::array kMeanLimits = {2.0, 1.5, 1.2};
constexpr double kSmallValueLimit = 2;

bool IsWide(const DtypeInfo& dtype) { return dtype.fraction_bits >= FLT_MANT_DIG - 1; }

// Integers are measured as doubles.
const DtypeInfo& AsFloat(const Values& values) {
  return *(values.dtype->is_inexact() ? values.dtype : FindDtype(opjudge_v1_DTYPE_FLOAT64));
}

const Constants& ConstantsFor(const DtypeInfo& dtype) {
  if (IsWide(dtype)) return kFloat32;
  return dtype.fraction_bits == 10 ? kFloat16 : kBfloat16;
}

bool UsesPeer(Method method, const DtypeInfo& dtype) {
  return method == Method::kBenchmark || method == Method::kCann ||
         (method == Method::kUlp && dtype.bytes > 1);
}

std::string Quote(const Comparison& comparison, int64_t index) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  return std::format("{} is {} but should be {}", comparison.Locate(index),
                     comparison.device.Format(index, dtype),
                     comparison.reference.Format(index, dtype));
}

class Grader {
 public:
  Grader(const Survey& survey, const Comparison& comparison)
      : survey_(survey),
        comparison_(comparison),
        device_(survey.device()),
        peer_(survey.peer()),
        dtype_(AsFloat(comparison.device)),
        constants_(ConstantsFor(dtype_)) {}

  Grade Ladder() const {
    const double scale = device_.angle.max_reference;
    const double error = device_.max_unforgiven_error;
    if (error == 0) return {};
    if (scale <= DBL_EPSILON) {
      return device_.max_error <= constants_.atol ? Grade() : Fail("the reference is all zeros");
    }
    if (const double cosine = device_.angle.Cosine(); device_.values > 1 && cosine <= 0.99) {
      return Fail(std::format("the cosine is {:.4g}, and must exceed 0.99", cosine));
    }
    if (device_.max_error < 0.001 && error < 0.001 * scale) return {};
    const size_t coarse = IsWide(dtype_) ? 1 : 0;
    if (Hits(coarse) <= 1 - kDualLimits[coarse]) return Fail(DescribeMisses(coarse));
    if (error > 0.01 * scale) return Fail("an error exceeds 1% of the largest reference");
    if (Hits(coarse + 1) > 1 - kDualLimits[coarse + 1]) return {};
    Grade warning = Fail(DescribeMisses(coarse + 1));
    warning.status = opjudge_v1_STATUS_WARN;
    return warning;
  }

  Grade Binary() const {
    if (!comparison_.device.dtype->is_inexact()) {
      // Doubles cannot tell all 64-bit integers apart.
      Comparison exact = comparison_;
      exact.baseline = std::exchange(exact.reference, {});
      Assessment assessment = AssessExact(exact, /*flush_to_zero=*/false);
      if (assessment.passed()) return {};
      return {opjudge_v1_STATUS_FAIL, assessment.cause, std::move(assessment.reason)};
    }
    const double wrong = device_.above + device_.below;
    if (wrong == 0) return {};
    Grade grade = Fail(std::format("binary consistency: {} of {} values differ", Whole(wrong),
                                   Whole(survey_.count())));
    grade.cause = opjudge_v1_CAUSE_INEXACT;
    return grade;
  }

  Grade Quantized() const {
    return device_.max_error <= 1 ? Grade() : Fail("a quantized value may be off by 1 at most");
  }

  Grade Absolute(std::string_view name, double rtol, double atol) const {
    if (device_.over_rtol + device_.over_atol == 0) return {};
    const bool relative = device_.over_rtol > 0;
    return Fail(std::format("{}: {} of {} values have {} error above {:.2g}", name,
                            Whole(relative ? device_.over_rtol : device_.over_atol),
                            Whole(survey_.count()), relative ? "a relative" : "an absolute",
                            relative ? rtol : atol));
  }

  Grade AbsoluteThreshold() const {
    return Absolute("absolute threshold", constants_.rtol, constants_.atol);
  }

  Grade Accumulative() const {
    const double bound = constants_.accumulative_bound;
    Grade grade = Absolute("accumulative error", bound, bound);
    const double balance = std::abs(device_.above - device_.below) / survey_.count();
    if (grade.status != opjudge_v1_STATUS_PASS || balance <= constants_.balance_limit) return grade;
    return Fail(std::format("accumulative error: the error balance is {:.3g}, and may be {:.3g}",
                            balance, constants_.balance_limit));
  }

  Grade Thousandth() const { return Hits(1) >= 0.999 ? Grade() : Fail(DescribeMisses(1)); }

  Grade Ulp() const {
    const double rate = device_.over_ulp_limit / survey_.count();
    const double peer_rate = peer_.over_ulp_limit / survey_.count();
    const double limit = std::max(IsWide(dtype_) ? 0.05 : 0.001,
                                  dtype_.bytes > 1 ? std::max(peer_rate, constants_.floor) : 0);
    if (rate < limit || (IsWide(dtype_) && device_.ulp_sum / survey_.count() < 64)) return {};
    return Fail(
        std::format("ULP: {:.3g}% of the values are over {} ULP off, and under {:.3g}% may be",
                    100 * rate, constants_.ulp_limit, 100 * limit));
  }

  Grade Benchmark(int level) const {
    // The floor has no unit but an RMSE has, so it shrinks with the data.
    const double scale = std::sqrt(Rate(device_.reference_squares, Large(device_)));
    const double rmse_floor = constants_.floor * std::clamp(scale, constants_.small, 1.0);
    const auto small_rate = [](const Tally& tally) {
      return Rate(tally.small_errors, tally.small);
    };
    return Ratios(
        "benchmark", level,
        Rmse(device_, survey_.count()) / std::max(Rmse(peer_, survey_.count()), rmse_floor),
        small_rate(device_) / std::max(small_rate(peer_), constants_.floor));
  }

  Grade Cann(int level) const {
    const auto rmse = [](const Tally& tally) {
      return std::sqrt(Rate(tally.error_squares, Large(tally)));
    };
    return Ratios("CANN", level, rmse(device_) / std::max(rmse(peer_), constants_.floor),
                  device_.small_errors / std::max(peer_.small_errors, 1.0));
  }

 private:
  static double Large(const Tally& tally) { return tally.values - tally.small; }
  static int64_t Whole(double count) { return static_cast<int64_t>(count); }

  Grade Ratios(std::string_view name, int level, double rmse, double small_values) const {
    struct Test {
      std::string_view what;
      double ratio;
      double limit;
    };
    const auto mean = [](const Tally& tally) {
      return Rate(tally.relative_error_sum, Large(tally));
    };
    const double floor = constants_.floor;
    for (const Test& test : {
             Test{"maximum relative error",
                  device_.max_relative_error / std::max(peer_.max_relative_error, floor),
                  kMaxLimits[level]},
             Test{"mean relative error", mean(device_) / std::max(mean(peer_), floor),
                  kMeanLimits[level]},
             Test{"RMSE", rmse, kMeanLimits[level]},
             Test{"share of errors in small values", small_values, kSmallValueLimit},
         }) {
      if (test.ratio <= test.limit) continue;
      return Fail(std::format("{} L{}: the {} is {:.3g}x the baseline's, and may be {}x", name,
                              level, test.what, test.ratio, test.limit));
    }
    return {};
  }

  double Hits(size_t dual) const {
    return (survey_.count() - device_.dual_misses[dual]) / survey_.count();
  }

  std::string DescribeMisses(size_t dual) const {
    return std::format("{0:.3g}% of the values are off by {1:g}% or more, and about {1:g}% may be",
                       100 * (1 - Hits(dual)), 100 * kDualLimits[dual]);
  }

  Grade Fail(std::string reason) const {
    if (survey_.worst() >= 0) reason += "; at worst, " + Quote(comparison_, survey_.worst());
    return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_THRESHOLD, std::move(reason)};
  }

  const Survey& survey_;
  const Comparison& comparison_;
  const Tally& device_;
  const Tally& peer_;
  const DtypeInfo& dtype_;
  const Constants& constants_;
};

Grade Skipped(opjudge_v1_Cause cause, std::string reason) {
  return {opjudge_v1_STATUS_SKIP, cause, std::move(reason)};
}

}  // namespace

SurveyPlan PlanSurvey(const Criterion& criterion, std::string_view api,
                      const Comparison& comparison) {
  const DtypeInfo& dtype = AsFloat(comparison.device);
  const DtypeInfo& reference = AsFloat(comparison.reference);
  const Constants& constants = ConstantsFor(dtype);
  const bool is_bfloat16 = dtype.dtype == opjudge_v1_DTYPE_BFLOAT16;
  const bool accumulative = IsAccumulative(api);
  const double bound = constants.accumulative_bound;
  const Thresholds reported{
      .dtype = &dtype,
      .rounded_to = is_bfloat16 ? FindDtype(opjudge_v1_DTYPE_FLOAT32) : &dtype,
      .epsilon = is_bfloat16 ? 0x1p-8 : 2 * UnitRoundoff(reference),
      .ulp_limit = constants.ulp_limit,
      .small = constants.small,
      .atol = constants.benchmark_atol,
      .absolute_small = accumulative ? 1 : constants.small,
      .absolute_atol = accumulative ? bound : constants.absolute_atol,
      .absolute_rtol = accumulative ? bound : constants.rtol,
  };

  Thresholds judged = reported;
  judged.rounded_to = &dtype;
  judged.forgiven_steps = 1;
  judged.atol = constants.atol;
  if (!accumulative) judged.absolute_atol = constants.atol;
  if (criterion.method == Method::kCann) {
    judged.epsilon = 1e-7;
    judged.small = std::nextafter(constants.floor, 0.0);
  }
  return {reported, judged, is_bfloat16 && reference.bytes == 8, UsesPeer(criterion.method, dtype)};
}

Grade GradeNonFinite(const Survey& survey, const Comparison& comparison) {
  if (survey.strays() == 0) return {};
  return {
      opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_NON_FINITE,
      std::format("{}; NaN or infinity is out of place in {} of {} values",
                  Quote(comparison, survey.first_stray()), survey.strays(), comparison.count())};
}

Grade GradeFixed(const Criterion& criterion, const Survey& survey, const Comparison& comparison) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  if (survey.count() == 0) {
    return Skipped(opjudge_v1_CAUSE_NOTHING_TO_COMPARE, "the output is empty");
  }
  if (UsesPeer(criterion.method, dtype) && !comparison.baseline.present()) {
    return Skipped(opjudge_v1_CAUSE_NOTHING_TO_COMPARE,
                   "this three-way standard needs a baseline, and there is none");
  }
  if (survey.strays() > 0 && criterion.method != Method::kNone) {
    return GradeNonFinite(survey, comparison);
  }
  const Grader grader(survey, comparison);
  switch (criterion.method) {
    case Method::kLadder:
      return grader.Ladder();
    case Method::kBinary:
      return grader.Binary();
    case Method::kQuantized:
      return grader.Quantized();
    case Method::kAbsolute:
      return grader.AbsoluteThreshold();
    case Method::kUlp:
      return grader.Ulp();
    case Method::kThousandth:
      return grader.Thousandth();
    case Method::kAccumulative:
      return grader.Accumulative();
    case Method::kBenchmark:
      return grader.Benchmark(criterion.level);
    case Method::kCann:
      return grader.Cann(criterion.level);
    case Method::kNone:
      break;
  }
  return Skipped(opjudge_v1_CAUSE_NO_RULE,
                 std::format("the three-way standards have no rule for {}", dtype.name));
}

}  // namespace opjudge
