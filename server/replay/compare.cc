#include "server/replay/compare.h"

#include <c10/util/StringUtil.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "server/replay/calibration.h"
#include "server/replay/claims.h"
#include "server/replay/invocation.h"
#include "server/replay/operator_table.h"
#include "server/standards/calibrated.h"
#include "server/standards/exact.h"
#include "server/standards/fixed.h"
#include "server/standards/metrics.h"

namespace opjudge {
namespace {

struct Tensors {
  Claim claim;
  at::Tensor reference;
  at::Tensor baseline;
};

// Dtypes of one class may be compared with each other.
DtypeKind ClassOf(const DtypeInfo& dtype) {
  if (dtype.dtype == opjudge_v1_DTYPE_UINT8) return DtypeKind::kBool;
  return dtype.kind == DtypeKind::kUnsigned ? DtypeKind::kSigned : dtype.kind;
}

std::optional<std::string> FindMismatch(std::string_view name, const at::Tensor& tensor,
                                        const at::Tensor& reference) {
  if (tensor.sizes() != reference.sizes()) {
    return c10::str(name, " has shape ", tensor.sizes(), " but the reference has ",
                    reference.sizes());
  }
  const DtypeInfo& dtype = InfoOf(tensor.scalar_type());
  const DtypeInfo& expected = InfoOf(reference.scalar_type());
  if (ClassOf(dtype) == ClassOf(expected)) return std::nullopt;
  return c10::str(name, " has dtype ", dtype.name, " but the reference has ", expected.name);
}

// Null if `api` is none of the dispatcher's names, nor one of Python's operator methods.
const Rule* RuleOf(std::string_view api) {
  if (api.size() > 4 && api.starts_with("__") && api.ends_with("__")) {
    api = api.substr(2, api.size() - 4);
  }
  return FindRule("aten::" + std::string(api));
}

// With no inputs there is no jitter and no count of terms, so only the operator's kind can say how
// wrong a healthy kernel may be.
Tolerance ToleranceWithoutInputs(const Rule* rule, std::string_view api,
                                 const Comparison& comparison) {
  // That of a sum of 256 terms.
  constexpr double kShortSumNoise = 10;
  const DtypeInfo& dtype = *comparison.device.dtype;
  const Method listed =
      ChooseCriterion(Standard::kMsprobeThreeWay, api, *FindDtype("float32")).method;
  const bool sums =
      listed == Method::kUlp ||
      (rule != nullptr && (rule->kind == Kind::kAccumulating || rule->kind == Kind::kScatter));
  const bool convolves =
      listed == Method::kThousandth || (rule != nullptr && rule->has(kConvolution));
  const bool is_math = rule != nullptr && rule->kind == Kind::kMath;

  double roundoffs = sums ? kLongSumNoise : kShortSumNoise;
  if (convolves) roundoffs = kConvolutionNoise;
  Tolerance tolerance{
      .steps = is_math ? 3 : 1.5,
      .noise = roundoffs * std::min(UnitRoundoff(dtype), 0x1p-24),
      // Anything but a plain math function may cancel, and leave a small value with a large error.
      .accumulates = !is_math || rule->has(kCancelsInside),
      .allow_bias = UnitRoundoff(dtype) <= 0x1p-24,
  };
  if (rule != nullptr && (rule->has(kRoundsAlongTheWay) || rule->has(kAtomics))) {
    tolerance.noise = std::max(tolerance.noise, UnitRoundoff(dtype));
  }
  // Such a reference errs as much as the output.
  if (comparison.reference.dtype->fraction_bits <= dtype.fraction_bits) {
    tolerance.steps *= 2;
    tolerance.noise *= 2;
    tolerance.allow_bias = true;
  }
  return tolerance;
}

Grade GradeOf(Assessment& assessment) {
  if (assessment.passed()) return {};
  return {opjudge_v1_STATUS_FAIL, assessment.cause, std::move(assessment.reason)};
}

// Fills `survey` on the way, and adds the calibrated standard's own metrics to `measurements`.
Grade GradeCalibrated(const Tensors& tensors, const Comparison& comparison, std::string_view api,
                      Survey& survey, std::vector<Measurement>& measurements) {
  const Rule* rule = RuleOf(api);
  if (rule != nullptr && (rule->kind == Kind::kExact || rule->kind == Kind::kRounded)) {
    Measure(comparison, survey);
    const at::Tensor& model = tensors.baseline.defined() ? tensors.baseline : tensors.reference;
    const Operands operands(tensors.claim, tensors.reference,
                            model.to(tensors.claim.tensor.scalar_type()));
    Assessment assessment = AssessExact(operands.comparison(), /*flush_to_zero=*/false);
    return GradeOf(assessment);
  }
  const Tolerance tolerance = ToleranceWithoutInputs(rule, api, comparison);
  Assessment assessment =
      AssessCalibrated(Measure(comparison, tolerance, &survey), comparison, tolerance);
  measurements = std::move(assessment.measurements);
  // A sum may turn one infinity into another, but this need not be a sum.
  return survey.strays() > 0 ? GradeNonFinite(survey, comparison) : GradeOf(assessment);
}

Grade GradeTensors(const Tensors& tensors, std::string_view api, Standard standard,
                   OutputReport& report) {
  const Operands operands(tensors.claim, tensors.reference, tensors.baseline);
  const Comparison comparison = operands.comparison();
  const Criterion criterion = ChooseCriterion(standard, api, *comparison.device.dtype);
  SurveyPlan plan = PlanSurvey(criterion, api, comparison);
  plan.uses_peer |= standard == Standard::kCalibrated;
  Survey survey(plan);

  Grade grade;
  std::vector<Measurement> calibrated;
  if (standard == Standard::kCalibrated && comparison.device.dtype->is_inexact()) {
    grade = GradeCalibrated(tensors, comparison, api, survey, calibrated);
  } else {
    Measure(comparison, survey);
    grade = GradeFixed(criterion, survey, comparison);
  }
  report.measurements = survey.Measurements();
  for (const Measurement& measurement : calibrated) {
    if (!std::ranges::contains(report.measurements, measurement.metric, &Measurement::metric)) {
      report.measurements.push_back(measurement);
    }
  }
  return grade;
}

}  // namespace

Verdict Compare(const opjudge_v1_Call& call, const std::byte* memory, Standard standard) {
  static const c10::FunctionSchema kSchema =
      torch::jit::parseSchema(std::string(kCompareOperator) +
                              "(Tensor reference, Tensor? baseline=None, str? op=None) -> Tensor");
  const DecodedCall decoded(call, memory, kSchema);
  const std::vector<c10::IValue>& arguments = decoded.arguments();
  Tensors tensors{
      .claim = {.tensor =
                    decoded.results().size() == 1 ? TensorIn(decoded.results()[0]) : at::Tensor()},
      .reference = TensorIn(arguments[0]),
      .baseline = TensorIn(arguments[1]),
  };
  at::Tensor& actual = tensors.claim.tensor;
  if (!actual.defined() || !tensors.reference.defined()) {
    throw BindError("a comparison needs one tensor and its reference");
  }
  if (tensors.baseline.defined()) {
    if (auto fault = FindMismatch("the baseline", tensors.baseline, tensors.reference))
      throw BindError(*fault);
  }
  OutputReport report{InfoOf(actual.scalar_type()).dtype, actual.sizes().vec()};
  if (auto fault = FindMismatch("the output", actual, tensors.reference)) {
    return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_STRUCTURE, *std::move(fault), {report}};
  }
  if (!IsInexact(actual.scalar_type()) && actual.scalar_type() != tensors.reference.scalar_type()) {
    actual = actual.to(at::kLong);
    tensors.reference = tensors.reference.to(at::kLong);
  }

  const std::string_view api = ApiName(arguments[2].isString() ? arguments[2].toStringView() : "");
  Grade grade = GradeTensors(tensors, api, standard, report);
  if (const Rule* rule = RuleOf(api);
      rule != nullptr && rule->kind == Kind::kRandom && grade.status != opjudge_v1_STATUS_PASS) {
    grade = {opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_NO_RULE,
             "the operator draws random numbers, so it may differ from any reference"};
  }
  return {grade.status, grade.cause, std::move(grade.reason), {std::move(report)}};
}

}  // namespace opjudge
