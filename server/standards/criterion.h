// Which of msprobe's and CANN's tests an output must pass.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/dtype.h"
#include "common/standard.h"

namespace opjudge {

enum class Method : std::uint8_t {
  // The standard has none for this dtype.
  kNone,
  kLadder,
  kBinary,
  kQuantized,
  kAbsolute,
  kUlp,
  kThousandth,
  kAccumulative,
  kBenchmark,
  kCann,
};

struct Criterion {
  Method method;
  // Of `kBenchmark` and `kCann`: from 0 to 2, the strictest.
  int level = 0;

  bool operator==(const Criterion&) const = default;
};

// "add_" for "aten::add_.Tensor", "Tensor.add_" and "torch.Tensor.add_".
std::string_view ApiName(std::string_view op);

// `api` is as `ApiName` gives it. The calibrated standard gets msprobe's two-way criterion.
Criterion ChooseCriterion(Standard standard, std::string_view api, const DtypeInfo& output,
                          bool has_float8_input = false);

int BenchmarkLevel(std::string_view api);

bool HasAbsoluteThreshold(std::string_view api);

// Whether the metrics of the absolute threshold take the accumulative standard's bounds.
bool IsAccumulative(std::string_view api);

}  // namespace opjudge
