// The standards with fixed limits: msprobe's and CANN's. docs/msprobe-standards.md explains them.
#pragma once

#include <string>
#include <string_view>

#include "server/standards/criterion.h"
#include "server/standards/survey.h"
#include "server/standards/values.h"

namespace opjudge {

struct Grade {
  opjudge_v1_Status status = opjudge_v1_STATUS_PASS;
  opjudge_v1_Cause cause = opjudge_v1_CAUSE_UNSPECIFIED;
  std::string reason;
};

// What to measure for `criterion`. `api` is as `ApiName` gives it.
SurveyPlan PlanSurvey(const Criterion& criterion, std::string_view api,
                      const Comparison& comparison);

// Fails if NaN or infinity is out of place.
Grade GradeNonFinite(const Survey& survey, const Comparison& comparison);

// `survey` must follow `PlanSurvey` for the same criterion and comparison, whose baseline is the
// peer. Integer outputs must have their reference's dtype.
Grade GradeFixed(const Criterion& criterion, const Survey& survey, const Comparison& comparison);

}  // namespace opjudge
