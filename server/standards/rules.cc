#include "server/standards/rules.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

namespace opjudge {
namespace {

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

RuleCheck AtMost(opjudge_v1_Metric metric, double value, double limit) {
  return {metric, value, limit, value <= limit};
}

RuleCheck CheckUlp(const DtypeInfo& dtype, const Figures& device, const Figures& peer) {
  const double peer_rate =
      UsesPeer(Method::kUlp, dtype) ? std::fmax(peer.ulp_over_rate, ConstantsFor(dtype).floor) : 0;
  const double limit = std::max(IsWide(dtype) ? 0.05 : 0.001, peer_rate);
  return {opjudge_v1_METRIC_ULP_OVER_RATE, device.ulp_over_rate, limit,
          device.ulp_over_rate < limit || (IsWide(dtype) && device.mean_ulp < 64)};
}

std::vector<RuleCheck> CheckRatios(const Criterion& criterion, const Constants& constants,
                                   const Figures& device, const Figures& peer) {
  const bool cann = criterion.method == Method::kCann;
  const double floor = constants.floor;
  // The floor has no unit but an RMSE has, so it shrinks with the data.
  const double rmse_floor = cann ? floor : floor * std::clamp(device.scale, constants.small, 1.0);
  return {
      AtMost(opjudge_v1_METRIC_MAX_REL_ERR,
             RatioToPeer(device.max_rel_err, peer.max_rel_err, floor), kMaxLimits[criterion.level]),
      AtMost(opjudge_v1_METRIC_MEAN_REL_ERR,
             RatioToPeer(device.mean_rel_err, peer.mean_rel_err, floor),
             kMeanLimits[criterion.level]),
      AtMost(opjudge_v1_METRIC_RMSE, RatioToPeer(device.rmse, peer.rmse, rmse_floor),
             kMeanLimits[criterion.level]),
      AtMost(opjudge_v1_METRIC_SMALL_VALUE_ERR_RATE,
             RatioToPeer(device.small_value_err_rate, peer.small_value_err_rate, cann ? 1 : floor),
             kSmallValueLimit),
  };
}

}  // namespace

bool IsWide(const DtypeInfo& dtype) { return dtype.fraction_bits >= FLT_MANT_DIG - 1; }

const Constants& ConstantsFor(const DtypeInfo& dtype) {
  if (IsWide(dtype)) return kFloat32;
  return dtype.fraction_bits == 10 ? kFloat16 : kBfloat16;
}

bool UsesPeer(Method method, const DtypeInfo& dtype) {
  return method == Method::kBenchmark || method == Method::kCann ||
         (method == Method::kUlp && dtype.bytes > 1);
}

double RatioToPeer(double device, double peer, double floor) {
  return device / std::fmax(peer, floor);
}

std::vector<RuleCheck> ApplyRule(const Criterion& criterion, const DtypeInfo& dtype,
                                 const Figures& device, const Figures& peer) {
  const Constants& constants = ConstantsFor(dtype);
  const RuleCheck relative = AtMost(opjudge_v1_METRIC_REL_ERR_RATE, device.rel_err_rate, 0);
  const RuleCheck absolute = AtMost(opjudge_v1_METRIC_ABS_ERR_RATE, device.abs_err_rate, 0);
  switch (criterion.method) {
    case Method::kBinary:
      return {AtMost(opjudge_v1_METRIC_ERROR_RATE, device.error_rate, 0)};
    case Method::kQuantized:
      return {AtMost(opjudge_v1_METRIC_MAX_ABS_ERR, device.max_abs_err, 1)};
    case Method::kAbsolute:
      return {relative, absolute};
    case Method::kAccumulative:
      return {
          relative, absolute,
          AtMost(opjudge_v1_METRIC_ERROR_BALANCE, device.error_balance, constants.balance_limit)};
    case Method::kUlp:
      return {CheckUlp(dtype, device, peer)};
    case Method::kThousandth:
      return {{opjudge_v1_METRIC_DUAL_1000, device.dual_1000, 0.999, device.dual_1000 >= 0.999}};
    case Method::kBenchmark:
    case Method::kCann:
      return CheckRatios(criterion, constants, device, peer);
    case Method::kNone:
    case Method::kLadder:
      break;
  }
  return {};
}

}  // namespace opjudge
