// What msprobe's and CANN's standards know of one output, gathered block by block.
#pragma once

#include <cstdint>
#include <vector>

#include "server/standards/assessment.h"
#include "server/standards/block.h"
#include "server/standards/tally.h"

namespace opjudge {

struct SurveyPlan {
  // msprobe's own, for the metrics that users see.
  Thresholds reported;
  // Those that decide the status.
  Thresholds judged;
  // msprobe narrows a float64 reference for a bfloat16 output.
  bool narrows_reference = false;
  bool uses_peer = false;
};

class Survey {
 public:
  explicit Survey(const SurveyPlan& plan) : plan_(plan) {}

  // `begin` is the index of the block's first value.
  void Add(const Block& block, int64_t begin);

  // Every metric of msprobe's, by its formula. One that msprobe leaves blank is NaN.
  std::vector<Measurement> Measurements() const;

  // By the judged thresholds, over the values that are finite in the output and the rounded
  // reference.
  const Tally& device() const { return device_; }
  const Tally& peer() const { return peer_; }
  double count() const { return count_; }
  // The value with the largest finite error, or -1 if none has one.
  int64_t worst() const { return worst_; }
  // Values where NaN or infinity lies on one side only, with nothing to excuse it.
  int64_t strays() const { return strays_; }
  int64_t first_stray() const { return first_stray_; }

 private:
  void AddDevice(const Block& block, const Lane& references, int64_t begin);
  // For a value that is not finite in the output or the rounded reference.
  void ReportNonFinite(double output, double reference);
  bool IsExcused(double output, double reference) const;

  const SurveyPlan plan_;
  Tally reported_;
  Tally device_;
  Tally peer_;
  double count_ = 0;
  double non_finite_errors_ = 0;
  int64_t worst_ = -1;
  int64_t strays_ = 0;
  int64_t first_stray_ = -1;
};

// 0 if there are none to count among.
inline double Rate(double count, double among) { return among > 0 ? count / among : 0; }

// msprobe's, for an output of `count` values.
double Rmse(const Tally& tally, double count);

}  // namespace opjudge
