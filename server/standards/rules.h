// The three-way rules of msprobe and CANN, on figures that come from tensors or from a CSV file.
#pragma once

#include <vector>

#include "common/dtype.h"
#include "proto/opjudge/v1/verdict.upb.h"
#include "server/standards/criterion.h"

namespace opjudge {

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

// Whether a float is at least as precise as float32.
bool IsWide(const DtypeInfo& dtype);

const Constants& ConstantsFor(const DtypeInfo& dtype);

bool UsesPeer(Method method, const DtypeInfo& dtype);

// How far one output is from its reference, in msprobe's metrics.
struct Figures {
  double max_abs_err = 0;
  double error_rate = 0;
  double rel_err_rate = 0;
  double abs_err_rate = 0;
  double error_balance = 0;
  double dual_1000 = 1;
  double mean_ulp = 0;
  double ulp_over_rate = 0;
  double max_rel_err = 0;
  double mean_rel_err = 0;
  double rmse = 0;
  // CANN takes a count instead.
  double small_value_err_rate = 0;
  // The RMS of the references that are not small, if it is known.
  double scale = 1;
};

struct RuleCheck {
  opjudge_v1_Metric metric;
  // Under the benchmark and CANN, a ratio to the peer's.
  double value;
  double limit;
  bool passed;
};

// An output passes if it passes all of them. There are none for the ladder.
std::vector<RuleCheck> ApplyRule(const Criterion& criterion, const DtypeInfo& dtype,
                                 const Figures& device, const Figures& peer);

// The device's metric over the peer's, or over `floor` if that is larger.
double RatioToPeer(double device, double peer, double floor);

}  // namespace opjudge
