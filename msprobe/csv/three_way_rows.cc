#include "msprobe/csv/three_way_rows.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "msprobe/csv/columns.h"

namespace opjudge::msprobe {

const FilePair::Layout kThreeWayLayout = {
    .prefix = "api_precision_compare",
    .result_header = "API Name,Forward Test Success,Backward Test Success,Message",
    .details_header =
        "API Name,小值域错误比值,小值域判定结果,均方根误差比值,"
        "均方根误差判定结果,相对误差最大值比值,相对误差最大值判定结果,相对误差平均值比值,"
        "相对误差平均值判定结果,误差均衡性比值,误差均衡性判定结果,inf/nan错误率,"
        "inf/nan判定结果,相对误差错误率,相对误差判定结果,绝对误差错误率,"
        "绝对误差判定结果,二进制一致错误率,二进制一致错误率判定结果,ULP误差平均值,"
        "ULP误差大于阈值占比,ULP误差大于阈值占比比值,ULP误差判定结果,双千指标,"
        "双千指标判定结果,比对结果,比对算法,Message",
};

namespace {

// msprobe shows a status for this ratio, which decides nothing.
constexpr double kBalanceRatioLimit = 2;

std::string_view MethodName(Method method) {
  switch (method) {
    case Method::kBenchmark:
      return "标杆比对法";
    case Method::kAbsolute:
      return "绝对阈值法";
    case Method::kAccumulative:
      return "累积误差比对法";
    case Method::kBinary:
    case Method::kQuantized:
      return "二进制一致法";
    case Method::kUlp:
      return "ULP误差比对法";
    case Method::kThousandth:
      return "双千指标法";
    default:
      return kBlank;
  }
}

v1::Metric MetricOf(const RuleCheck& check) { return static_cast<v1::Metric>(check.metric); }

}  // namespace

std::string Explain(const RowVerdict& verdict) {
  std::string text = verdict.message;
  for (const RuleCheck& check : verdict.checks) {
    if (check.passed) continue;
    absl::StrAppendFormat(
        &text, "%sERROR: %s is %.4g%s, and its limit is %.4g", text.empty() ? "" : "; ",
        std::ranges::find(kMetricColumns, MetricOf(check), &MetricColumn::metric)->title,
        check.value, verdict.method == Method::kBenchmark ? " times the peer's" : "", check.limit);
  }
  return text;
}

void WriteThreeWayRow(const DetailsRow& device, const DetailsRow* peer, const RowVerdict& verdict,
                      CsvFile& file) {
  const Method method = verdict.method;
  const auto status = [&](bool passed) {
    file.Text(StatusWord(passed ? v1::STATUS_PASS : v1::STATUS_FAIL));
  };
  const auto value_and_status = [&](double value, bool passed) {
    file.Number(value);
    status(passed);
  };
  // A ratio is the one that was judged, and any other value the one in the device's file.
  const auto checked = [&](v1::Metric metric) {
    const auto check = std::ranges::find(verdict.checks, metric, MetricOf);
    if (check == verdict.checks.end()) return file.Blank(2);
    value_and_status(method == Method::kBenchmark ? check->value : device.values[metric],
                     check->passed);
  };
  const auto ratio = [&](v1::Metric metric) {
    return RatioToPeer(device.values[metric], peer != nullptr ? peer->values[metric] : 0,
                       ConstantsFor(*device.dtype).floor);
  };

  file.Text(device.name);
  checked(v1::METRIC_SMALL_VALUE_ERR_RATE);
  checked(v1::METRIC_RMSE);
  checked(v1::METRIC_MAX_REL_ERR);
  checked(v1::METRIC_MEAN_REL_ERR);
  if (method == Method::kBenchmark) {
    const double balance = ratio(v1::METRIC_ERROR_BALANCE);
    value_and_status(balance, balance <= kBalanceRatioLimit);
  } else {
    checked(v1::METRIC_ERROR_BALANCE);
  }
  if (method == Method::kAbsolute || method == Method::kAccumulative) {
    value_and_status(device.values[v1::METRIC_INF_NAN_ERR_RATE], verdict.message.empty());
  } else {
    file.Blank(2);
  }
  checked(v1::METRIC_REL_ERR_RATE);
  checked(v1::METRIC_ABS_ERR_RATE);
  checked(v1::METRIC_ERROR_RATE);
  if (method == Method::kUlp) {
    file.Number(device.values[v1::METRIC_MEAN_ULP]);
    file.Number(device.values[v1::METRIC_ULP_OVER_RATE]);
    value_and_status(ratio(v1::METRIC_ULP_OVER_RATE), verdict.status == v1::STATUS_PASS);
  } else {
    file.Blank(4);
  }
  checked(v1::METRIC_DUAL_1000);
  file.Text(StatusWord(verdict.status));
  file.Text(MethodName(method));
  file.Text(Explain(verdict));
  file.EndRow();
}

}  // namespace opjudge::msprobe
