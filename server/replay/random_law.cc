#include "server/replay/random_law.h"

#include <ATen/ScalarOps.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/special_ndtr.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <string_view>

#include "server/replay/tensor_logic.h"

namespace opjudge {
namespace {

using Pick = Law::Pick;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A normal draw lies beyond this many deviations once in 10^23.
constexpr double kNormalReach = 10;
// Kernels compare with a uniform number of 24 bits, or with a probability in float32.
constexpr double kFinestCoarseness = 0x1p-20;

at::Tensor Number(double value) { return c10::scalar_to_tensor(value); }

double Coarseness(c10::ScalarType type) {
  const DtypeInfo& dtype = InfoOf(type);
  return std::max(kFinestCoarseness, dtype.is_inexact() ? std::ldexp(1, -dtype.fraction_bits) : 0);
}

// An argument that may be a number or a tensor, in double.
at::Tensor Parameter(const Invocation& call, std::string_view name, double absent = 0) {
  const c10::IValue& value = call.Argument(name);
  if (value.isTensor()) return value.toTensor().to(at::kDouble);
  return Number(value.isNone() ? absent : value.toScalar().toDouble());
}

double Scalar(const Invocation& call, std::string_view name, double absent = 0) {
  return Parameter(call, name, absent).item<double>();
}

Law Between(const at::Tensor& draws, double low, double high) {
  return {.draws = draws,
          .low = Number(low),
          .high = Number(high),
          .coarseness = Coarseness(draws.scalar_type())};
}

Law Normal(const at::Tensor& draws, const at::Tensor& mean, const at::Tensor& deviation) {
  Law law = Between(draws, 0, 0);
  const at::Tensor reach = deviation * kNormalReach + mean.abs() * 2 * law.coarseness;
  law.low = mean - reach;
  law.high = mean + reach;
  law.offset = mean;
  law.cdf = [=](const at::Tensor& x, const Pick& pick) {
    return at::special_ndtr((x - pick(mean)) / pick(deviation));
  };
  return law;
}

// From `low` up to but without `high`.
Law Integers(const at::Tensor& draws, double low, double high) {
  const double rounding = draws.is_floating_point() ? Coarseness(draws.scalar_type()) : 0;
  Law law = Between(draws, low - std::floor(std::abs(low) * rounding),
                    high - 1 + std::floor(std::abs(high) * rounding));
  law.whole_numbers = true;
  // Kernels take the remainder of 32 or 64 random bits, which favours the low end a little.
  const double count = high - low;
  law.coarseness = kFinestCoarseness + count / (count < 0x1p32 ? 0x1p34 : 0x1p66) +
                   (std::max(-low, high) * rounding >= 1 ? 4 * rounding : 0);
  law.cdf = [=](const at::Tensor& x, const Pick&) { return ((x - low + 1) / count).clamp(0, 1); };
  return law;
}

// `random_` fills as much of the dtype as its arguments leave open.
Law AnyIntegers(const Invocation& call, const at::Tensor& draws) {
  const DtypeInfo& dtype = InfoOf(draws.scalar_type());
  const int bits = 8 * dtype.bytes - (dtype.kind == DtypeKind::kSigned ? 1 : 0);
  const double end = dtype.kind == DtypeKind::kBool ? 2
                     : dtype.is_inexact()           ? std::ldexp(2, dtype.fraction_bits) + 1
                                                    : std::ldexp(1, bits);
  return Integers(draws, Scalar(call, "from"), Scalar(call, "to", end));
}

// Without replacement only each row's first draw follows the weights as they are.
Law Categories(const Invocation& call, const at::Tensor& output) {
  const at::Tensor& given = call.arguments()[0].toTensor();
  const at::Tensor weights = given.to(at::kDouble).reshape({-1, given.size(-1)});
  const int64_t categories = weights.size(1);
  at::Tensor draws = output.reshape({weights.size(0), -1});
  if (!call.FlagIs("replacement", true)) draws = draws.narrow(1, 0, 1);
  Law law = Between(draws, 0, static_cast<double>(categories - 1));
  law.whole_numbers = true;
  law.coarseness = 4 * Coarseness(given.scalar_type());
  law.cdf = [categories, shares = weights.cumsum(1) / weights.sum(1, true),
             rows = at::arange(weights.size(0)).unsqueeze(1)](const at::Tensor& x,
                                                              const Pick& pick) {
    return shares.take((pick(rows) * categories + x.clamp_min(0)).to(at::kLong)) * x.ge(0);
  };
  return law;
}

std::optional<Law> ContinuousLaw(const Invocation& call, const at::Tensor& output) {
  const std::string_view name = call.op.base_name;
  const at::Tensor draws = AsReal(output);
  if (name == "uniform" || name == "rand" || name == "rand_like") {
    return Uniform(draws, Scalar(call, "from"), Scalar(call, "to", 1));
  }
  if (name.starts_with("normal") || name.starts_with("randn")) {
    // The two parts of a complex number share the variance.
    const double share = output.is_complex() ? 1 / std::numbers::sqrt2 : 1;
    return Normal(draws, Parameter(call, "mean"), Parameter(call, "std", 1) * share);
  }
  Law law = Between(draws, 0, kInfinity);
  if (name == "log_normal") {
    law.cdf = [mean = Scalar(call, "mean"), deviation = Scalar(call, "std")](const at::Tensor& x,
                                                                             const Pick&) {
      return at::special_ndtr((x.clamp_min(0).log() - mean) / deviation);
    };
  } else if (name == "exponential") {
    const double rate = Scalar(call, "lambd");
    law.high = Number(kNormalReach * kNormalReach / rate);
    law.cdf = [=](const at::Tensor& x, const Pick&) {
      return x.gt(0) * -(x.clamp_min(0) * -rate).expm1().nan_to_num();
    };
  } else if (name == "cauchy") {
    law.low = Number(-kInfinity);
    law.offset = Parameter(call, "median");
    law.cdf = [median = law.offset, width = Scalar(call, "sigma")](const at::Tensor& x,
                                                                   const Pick&) {
      return ((x - median) / width).atan() / std::numbers::pi + 0.5;
    };
  } else if (name == "_standard_gamma") {
    law.cdf = [shape = Parameter(call, "self")](const at::Tensor& x, const Pick& pick) {
      return pick(shape).igamma(x.clamp_min(0));
    };
  } else if (name == "_sample_dirichlet") {
    // The parts of one draw depend on each other, so the first stands for all.
    const at::Tensor all = Parameter(call, "self");
    law = Between(draws.select(-1, 0), 0, 1);
    law.mean = all.select(-1, 0) / all.sum(-1);
    law.variance = law.mean * (1 - law.mean) / (all.sum(-1) + 1);
  } else {
    return std::nullopt;
  }
  return law;
}

std::optional<Law> DiscreteLaw(const Invocation& call, const at::Tensor& draws) {
  const std::string_view name = call.op.base_name;
  if (name == "bernoulli") {
    const c10::IValue& p = call.Argument(call.Argument("p").isNone() ? "self" : "p");
    return CoinFlips(draws, p.isTensor() ? p.toTensor().to(at::kDouble) : Parameter(call, "p"),
                     draws.scalar_type());
  }
  if (name.starts_with("randint"))
    return Integers(draws, Scalar(call, "low"), Scalar(call, "high"));
  if (name == "random") return AnyIntegers(call, draws);
  if (name == "multinomial") return Categories(call, draws);

  Law law = Between(draws, 0, kInfinity);
  law.whole_numbers = true;
  if (name == "geometric") {
    law.low = Number(1);
    law.cdf = [miss = Number(1 - Scalar(call, "p"))](const at::Tensor& x, const Pick&) {
      return 1 - miss.pow(x.clamp_min(0));
    };
  } else if (name == "poisson") {
    law.cdf = [rate = Parameter(call, "self")](const at::Tensor& x, const Pick& pick) {
      return x.ge(0) * (x.clamp_min(0) + 1).igammac(pick(rate));
    };
  } else if (name == "binomial") {
    const at::Tensor p = Parameter(call, "prob");
    law.high = Parameter(call, "count");
    law.mean = law.high * p;
    law.variance = law.mean * (1 - p);
  } else {
    return std::nullopt;
  }
  return law;
}

}  // namespace

Law CoinFlips(const at::Tensor& draws, const at::Tensor& p, c10::ScalarType type) {
  return {.draws = draws,
          .low = p.ge(1).to(at::kDouble),
          .high = p.gt(0).to(at::kDouble),
          .whole_numbers = true,
          .cdf = [p](const at::Tensor& x,
                     const Pick& pick) { return x.ge(0) * (1 - pick(p) * x.lt(1)); },
          .coarseness = Coarseness(type) / 2,
          .jump = p.numel() == 1 ? std::optional(1 - p.item<double>()) : std::nullopt};
}

Law Uniform(const at::Tensor& draws, double from, double to) {
  const double size = std::max(std::abs(from), std::abs(to));
  // Scaling and shifting round, which the unit interval needs neither of.
  const double rounding = from == 0 && to == 1 ? 0 : 2 * size * Coarseness(draws.scalar_type());
  Law law = Between(draws, from - (from == 0 ? 0 : rounding), to + rounding);
  law.offset = Number(size);
  law.cdf = [=](const at::Tensor& x, const Pick&) {
    return ((x - from) / (to - from)).clamp(0, 1);
  };
  return law;
}

std::optional<Law> LawOf(const Invocation& call, const at::Tensor& output) {
  for (const char* parameter : {"mean", "std"}) {
    if (output.is_complex() && call.Argument(parameter).isTensor()) return std::nullopt;
  }
  const std::optional<Law> law = ContinuousLaw(call, output);
  return law ? law : DiscreteLaw(call, output);
}

}  // namespace opjudge
