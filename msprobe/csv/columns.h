// The words and columns of msprobe's files.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "absl/strings/match.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge::msprobe {

struct MetricColumn {
  v1::Metric metric;
  std::string_view title;
  // Whether it is a share of the values, and so at most 1.
  bool is_rate;
};

// Of a details file, in their order.
inline constexpr auto kMetricColumns = std::to_array<MetricColumn>({
    {v1::METRIC_COSINE, "余弦相似度", false},
    {v1::METRIC_MAX_ABS_ERR, "最大绝对误差", false},
    {v1::METRIC_DUAL_100, "双百指标", true},
    {v1::METRIC_DUAL_1000, "双千指标", true},
    {v1::METRIC_DUAL_10000, "双万指标", true},
    {v1::METRIC_ERROR_RATE, "二进制一致错误率", true},
    {v1::METRIC_ERROR_BALANCE, "误差均衡性", true},
    {v1::METRIC_RMSE, "均方根误差", false},
    {v1::METRIC_SMALL_VALUE_ERR_RATE, "小值域错误占比", true},
    {v1::METRIC_MAX_REL_ERR, "相对误差最大值", false},
    {v1::METRIC_MEAN_REL_ERR, "相对误差平均值", false},
    {v1::METRIC_INF_NAN_ERR_RATE, "inf/nan错误率", true},
    {v1::METRIC_REL_ERR_RATE, "相对误差错误率", true},
    {v1::METRIC_ABS_ERR_RATE, "绝对误差错误率", true},
    {v1::METRIC_MAX_ULP, "ULP误差最大值", false},
    {v1::METRIC_MEAN_ULP, "ULP误差平均值", false},
    {v1::METRIC_ULP_OVER_RATE, "ULP误差大于阈值占比", true},
});

// A cell with nothing to say.
inline constexpr std::string_view kBlank = " ";

constexpr std::string_view StatusWord(v1::Status status) {
  switch (status) {
    case v1::STATUS_PASS:
      return "pass";
    case v1::STATUS_WARN:
      return "warning";
    case v1::STATUS_FAIL:
      return "error";
    case v1::STATUS_SKIP:
      return "SKIP";
    default:
      return kBlank;
  }
}

// In any letter case. Nothing for any other word, or for a blank.
inline std::optional<v1::Status> StatusOfWord(std::string_view word) {
  for (const v1::Status status :
       {v1::STATUS_PASS, v1::STATUS_WARN, v1::STATUS_FAIL, v1::STATUS_SKIP}) {
    if (absl::EqualsIgnoreCase(word, StatusWord(status))) return status;
  }
  return std::nullopt;
}

}  // namespace opjudge::msprobe
