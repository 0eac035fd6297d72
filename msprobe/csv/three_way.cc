#include "msprobe/csv/three_way.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/report/names.h"

namespace opjudge::msprobe {
namespace {

// How many times the peer's error still counts as the same rounding.
constexpr double kRoundingRatio = 2;

bool Holds(const DetailsRow& row, Method method) {
  const auto has = [&](std::initializer_list<v1::Metric> metrics) {
    return std::ranges::all_of(metrics, [&](v1::Metric metric) { return row.filled[metric]; });
  };
  switch (method) {
    case Method::kBinary:
      return has({v1::METRIC_ERROR_RATE});
    case Method::kQuantized:
      // msprobe gives the first alone, and its subtraction wraps around.
      return has({v1::METRIC_MAX_ABS_ERR, v1::METRIC_ERROR_RATE});
    case Method::kAbsolute:
      return has({v1::METRIC_REL_ERR_RATE, v1::METRIC_ABS_ERR_RATE});
    case Method::kAccumulative:
      return has({v1::METRIC_REL_ERR_RATE, v1::METRIC_ABS_ERR_RATE, v1::METRIC_ERROR_BALANCE});
    case Method::kUlp:
      return has({v1::METRIC_MEAN_ULP, v1::METRIC_ULP_OVER_RATE});
    case Method::kThousandth:
      // Beside the benchmark's metrics alone, it is only a step of the two-way ladder.
      return has({v1::METRIC_DUAL_1000}) &&
             (has({v1::METRIC_MEAN_ULP}) || !has({v1::METRIC_MAX_REL_ERR}));
    case Method::kBenchmark:
      return has({v1::METRIC_MAX_REL_ERR, v1::METRIC_MEAN_REL_ERR, v1::METRIC_RMSE,
                  v1::METRIC_SMALL_VALUE_ERR_RATE});
    default:
      return false;
  }
}

Criterion ListedCriterion(const DetailsRow& row) {
  return ChooseCriterion(Standard::kMsprobeThreeWay, ApiName(row.call()), *row.dtype);
}

// msprobe records only the metrics of the standard that its release would choose, so the API's own
// standard may have to give way to the benchmark, or to the threshold for a float8 input.
std::optional<Criterion> ChooseHeld(Criterion listed, const DetailsRow& device,
                                    const DetailsRow* peer) {
  const auto usable = [&](Method method) {
    return Holds(device, method) &&
           (!UsesPeer(method, *device.dtype) || (peer != nullptr && Holds(*peer, method)));
  };
  if (usable(listed.method)) return listed;
  if (!device.dtype->is_inexact()) return std::nullopt;
  if (usable(Method::kBenchmark))
    return {{Method::kBenchmark, BenchmarkLevel(ApiName(device.call()))}};
  if (usable(Method::kAbsolute)) return {{Method::kAbsolute}};
  return std::nullopt;
}

Figures FiguresOf(const DetailsRow& row) {
  return {
      .max_abs_err = row[v1::METRIC_MAX_ABS_ERR].value_or(NAN),
      .error_rate = row.values[v1::METRIC_ERROR_RATE],
      .rel_err_rate = row.values[v1::METRIC_REL_ERR_RATE],
      .abs_err_rate = row.values[v1::METRIC_ABS_ERR_RATE],
      .error_balance = row.values[v1::METRIC_ERROR_BALANCE],
      .dual_1000 = row[v1::METRIC_DUAL_1000].value_or(1),
      .mean_ulp = row.values[v1::METRIC_MEAN_ULP],
      .ulp_over_rate = row.values[v1::METRIC_ULP_OVER_RATE],
      .max_rel_err = row.values[v1::METRIC_MAX_REL_ERR],
      .mean_rel_err = row.values[v1::METRIC_MEAN_REL_ERR],
      .rmse = row.values[v1::METRIC_RMSE],
      .small_value_err_rate = row.values[v1::METRIC_SMALL_VALUE_ERR_RATE],
  };
}

bool HasNonFinite(const DetailsRow& row) {
  return !std::isfinite(row.values[v1::METRIC_MAX_ABS_ERR]) ||
         std::isnan(row.values[v1::METRIC_COSINE]);
}

// msprobe's three-way metrics leave NaN and infinity out, but its two-way ones show them (F4).
bool HasStrayNonFinite(const DetailsRow& device, const DetailsRow* peer) {
  const double rate = device.values[v1::METRIC_INF_NAN_ERR_RATE];
  if (peer == nullptr) return rate > 0;
  if (rate > peer->values[v1::METRIC_INF_NAN_ERR_RATE]) return true;
  if (!HasNonFinite(device) || !peer->filled.any()) return false;
  const std::optional<double> error = device[v1::METRIC_MAX_ABS_ERR];
  const std::optional<double> peer_error = (*peer)[v1::METRIC_MAX_ABS_ERR];
  return !HasNonFinite(*peer) ||
         (error && peer_error && std::isnan(*error) != std::isnan(*peer_error));
}

// Some metrics count plain rounding as an error (F2, F3, F15). Without the tensors, only the other
// metrics and the peer's can tell how much of them that is.
void DiscountRounding(const DetailsRow& row, Method method, Figures& device, Figures& peer) {
  const DtypeInfo& dtype = *row.dtype;
  const std::optional<double> max_ulp = row[v1::METRIC_MAX_ULP];
  // NaN never equals itself, and a rounded value may not equal its reference.
  if (device.error_rate <= peer.error_rate && (HasNonFinite(row) || max_ulp.value_or(1) <= 0.5)) {
    device.error_rate = 0;
  }
  if (dtype.kind != DtypeKind::kFloat || IsWide(dtype)) return;

  if (const double atol = ConstantsFor(dtype).atol; device.max_abs_err <= atol) {
    device.abs_err_rate = device.small_value_err_rate = 0;
  } else if (peer.max_abs_err <= atol && device.max_rel_err == 0) {
    peer.small_value_err_rate = 0;
  }
  if (max_ulp) device.dual_1000 = std::max(device.dual_1000, 1 - device.ulp_over_rate);
  if (dtype.dtype != opjudge_v1_DTYPE_BFLOAT16) return;

  if (device.max_abs_err > kRoundingRatio * peer.max_abs_err) return;
  const auto like_peers = [](double own, double peers) { return own <= kRoundingRatio * peers; };
  // A peer that was measured for the benchmark has the same rate in another column.
  const double peer_rate = std::max(peer.abs_err_rate, peer.small_value_err_rate);
  if (method == Method::kAbsolute && like_peers(device.abs_err_rate, peer_rate))
    device.abs_err_rate = 0;
  if (like_peers(device.error_balance, peer.error_balance)) device.error_balance = 0;
  if (!max_ulp && like_peers(1 - device.dual_1000, 1 - peer.dual_1000)) device.dual_1000 = 1;
}

// An RMSE or a relative error can overflow on both sides alike.
void DiscountSharedOverflow(Figures& device, Figures& peer) {
  for (double Figures::* metric : {&Figures::rmse, &Figures::max_rel_err, &Figures::mean_rel_err}) {
    if (std::isinf(device.*metric) && std::isinf(peer.*metric)) device.*metric = peer.*metric = 0;
  }
}

// Our own rows name their cause.
bool FailedBy(const DetailsRow& row, v1::Cause cause) {
  return row.status == v1::STATUS_FAIL &&
         row.message.starts_with(absl::StrCat(EnumName(cause), ": "));
}

// These need no peer, and leave no trace in the metrics.
bool FailedBeyondMetrics(const DetailsRow& row) {
  constexpr std::array kCauses = {v1::CAUSE_STRUCTURE,    v1::CAUSE_INVALID_ANSWER,
                                  v1::CAUSE_DISTRIBUTION, v1::CAUSE_REPEATED_DRAW,
                                  v1::CAUSE_CONTRACT,     v1::CAUSE_SELF_CHECK};
  return std::ranges::any_of(kCauses, [&](v1::Cause cause) { return FailedBy(row, cause); });
}

// The calibrated standard gives none of these, and it judges random calls under every standard.
bool IsMeasured(const DetailsRow& row) {
  return row.filled[v1::METRIC_COSINE] || row.filled[v1::METRIC_MAX_REL_ERR] ||
         row.filled[v1::METRIC_MEAN_ULP];
}

bool PredatesLevels(const DetailsRow& row) {
  if (row.dtype == nullptr || !IsMeasured(row) || row.filled[v1::METRIC_RMSE]) return false;
  // A later one gives a float the benchmark's metrics, or the threshold's if an input is float8.
  const Method method = ListedCriterion(row).method;
  return Holds(row, method) && (method == Method::kUlp || method == Method::kBinary);
}

RowVerdict Skipped(std::string message, bool incomplete = false) {
  return {.message = std::move(message), .incomplete = incomplete};
}

RowVerdict Failed(std::string_view message) {
  return {.status = v1::STATUS_FAIL, .message = absl::StrCat("ERROR: ", message)};
}

RowVerdict JudgeWithoutMetrics(const DetailsRow& device, const DetailsRow* peer,
                               Provenance provenance) {
  // An error that the peer shares is msprobe's refusal of the dtype or the shape, and a threshold
  // is one that another output of the call has missed.
  if (device.status == v1::STATUS_FAIL && (peer == nullptr || peer->status != v1::STATUS_FAIL) &&
      !FailedBy(device, v1::CAUSE_THRESHOLD)) {
    return Failed(absl::StrCat("the two-way check has failed: ", device.message));
  }
  if (device.elements == 0) return Skipped("the output is empty");
  const bool has_some =
      device.dtype != nullptr && device.dtype->is_inexact() && device.filled.any();
  if (has_some && (IsMeasured(device) || !provenance.measured)) {
    return Skipped(
        "the rows share no three-way metrics; check both devices with --standard msprobe",
        /*incomplete=*/true);
  }
  return Skipped("the output has no metrics to compare");
}

}  // namespace

Provenance FindProvenance(const std::deque<DetailsRow>& device,
                          const std::deque<DetailsRow>& peer) {
  return {
      .has_levels = std::ranges::none_of(device, PredatesLevels),
      .measured = std::ranges::any_of(device, IsMeasured) && std::ranges::any_of(peer, IsMeasured),
  };
}

RowVerdict JudgeRow(const DetailsRow& device, const DetailsRow* peer, Provenance provenance) {
  if (device.status == v1::STATUS_SKIP) {
    // What the peer could check may have crashed the device.
    return Skipped(device.message,
                   /*incomplete=*/peer != nullptr && peer->status != v1::STATUS_SKIP);
  }
  if (FailedBeyondMetrics(device)) return Failed(device.message);
  if (device.dtype == nullptr || device.filled.none())
    return JudgeWithoutMetrics(device, peer, provenance);
  const Criterion listed = ListedCriterion(device);
  if (listed.method == Method::kNone) {
    return Skipped(absl::StrCat("the three-way standards have no rule for ", device.dtype->name));
  }

  const bool other_call = peer != nullptr && peer->dtype != nullptr &&
                          (peer->dtype != device.dtype || peer->elements != device.elements);
  // Our row is that of an inner call, if that has failed.
  if (other_call && FailedBy(device, v1::CAUSE_THRESHOLD) && peer->status == v1::STATUS_PASS)
    return Failed(device.message);
  if (other_call) peer = nullptr;
  std::optional<Criterion> criterion = ChooseHeld(listed, device, peer);
  if (!criterion && peer == nullptr && IsMeasured(device)) {
    return Skipped(other_call
                       ? "the peer's row has another dtype or size; check the same calls on both"
                       : "the peer's file has no such row; check the same calls on both",
                   /*incomplete=*/other_call || !device.is_optional());
  }
  if (!criterion && peer != nullptr && peer->status == v1::STATUS_SKIP && IsMeasured(device)) {
    return Skipped(absl::StrCat("the peer has skipped it: ", peer->message), /*incomplete=*/true);
  }
  if (!criterion) return JudgeWithoutMetrics(device, peer, provenance);
  if (!provenance.has_levels) criterion->level = 0;

  Figures figures = FiguresOf(device);
  Figures peer_figures = peer != nullptr ? FiguresOf(*peer) : Figures();
  DiscountRounding(device, criterion->method, figures, peer_figures);
  DiscountSharedOverflow(figures, peer_figures);
  // Only a check that saw the tensors can pass values that differ, as one of several right answers.
  if (!device.dtype->is_inexact() && device.status == v1::STATUS_PASS) figures.error_rate = 0;

  RowVerdict verdict = HasStrayNonFinite(device, peer) ? Failed("NaN or infinity is out of place")
                                                       : RowVerdict{.status = v1::STATUS_PASS};
  verdict.method = criterion->method;
  verdict.checks = ApplyRule(*criterion, *device.dtype, figures, peer_figures);
  if (!std::ranges::all_of(verdict.checks, &RuleCheck::passed)) verdict.status = v1::STATUS_FAIL;
  return verdict;
}

}  // namespace opjudge::msprobe
