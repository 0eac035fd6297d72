#include "server/replay/random.h"

#include <ATen/ScalarOps.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/bench_functions/dropout_mask.h"
#include "server/replay/claims.h"
#include "server/replay/failure.h"
#include "server/replay/random_law.h"
#include "server/replay/random_statistics.h"
#include "server/replay/replay.h"
#include "server/replay/tensor_logic.h"
#include "server/standards/calibrated.h"

namespace opjudge {
namespace {

// A product with a factor that the kernel may have rounded first.
constexpr Tolerance kScaling{.steps = 2, .noise = 0x1p-23, .allow_bias = true};

class RandomTrial {
 public:
  explicit RandomTrial(const Invocation& call)
      : call_(call),
        name_(call.op.base_name),
        claims_(call.claims),
        verdict_{.status = opjudge_v1_STATUS_PASS, .outputs = ListOutputs(call)} {}

  Verdict Run() && {
    if (!call_.Argument("dropout_p").isNone()) {
      Skip(opjudge_v1_CAUSE_NO_RULE, "the mask of attention's dropout cannot be known");
    } else if (claims_.empty()) {
      return NothingToCompare(call_);
    } else if (HasRightStructure()) {
      JudgeValues();
      if (call_.explains) Expect();
    }
    return std::move(verdict_);
  }

 private:
  bool IsDropout() const { return name_.ends_with("dropout"); }

  void Expect() {
    const Claim& claim = claims_.front();
    if (verdict_.cause == opjudge_v1_CAUSE_REPEATED_DRAW) {
      verdict_.expectations.push_back({claim, opjudge_v1_DEMAND_FRESH});
    } else if (const auto healthy = IfItRuns([&] { return ReplayBaseline(call_); })) {
      const at::Tensor draws = Counterpart(*healthy, claim);
      if (draws.defined()) verdict_.expectations.push_back(ExpectDistribution(claim, draws));
    }
  }

  void Skip(opjudge_v1_Cause cause, std::string reason) {
    Conclude(opjudge_v1_STATUS_SKIP, cause, std::move(reason));
  }
  void Fail(opjudge_v1_Cause cause, std::string reason) {
    Conclude(opjudge_v1_STATUS_FAIL, cause, std::move(reason));
  }
  void Conclude(opjudge_v1_Status status, opjudge_v1_Cause cause, std::string reason) {
    if (verdict_.status == opjudge_v1_STATUS_FAIL) return;
    verdict_.status = status;
    verdict_.cause = cause;
    verdict_.reason = std::move(reason);
  }

  bool HasRightStructure() {
    std::vector<Claim> claims = claims_;
    // Devices store the mask in their own ways.
    for (Claim& claim : claims) claim.specified = !(IsDropout() && claim.index == 1);
    Outcome baseline;
    try {
      baseline = ReplayBaseline(call_);
    } catch (const std::exception& error) {
      // Only CUDA has this one. Its shapes are checked with its values.
      if (IsOutOfMemory(error) || name_ != "_fused_dropout") throw;
      return true;
    }
    auto fault = FindStructuralFault(call_, claims, baseline, /*is_raised=*/false);
    if (fault) Fail(opjudge_v1_CAUSE_STRUCTURE, *std::move(fault));
    if (call_.explains) verdict_.expectations = ExpectForms(claims, baseline, /*is_raised=*/false);
    return verdict_.status != opjudge_v1_STATUS_FAIL;
  }

  void JudgeValues() {
    if (IsDropout()) return JudgeDropout();
    if (name_.starts_with("rrelu")) return JudgeLeak();
    for (const Claim& claim : claims_) {
      if (name_ == "randperm") {
        JudgePermutation(claim.tensor);
      } else if (const std::optional<Law> law = LawOf(call_, claim.tensor)) {
        if (name_ == "multinomial") JudgeChoices(claim.tensor);
        if (name_ == "_sample_dirichlet") JudgeShares(claim.tensor);
        const double information = JudgeDraws(*law);
        if (information > 2 * kSurprise) JudgeOverwriting(claim);
      } else {
        return Skip(opjudge_v1_CAUSE_NO_RULE, "the distribution of these draws is not known");
      }
    }
  }

  // Returns how much information the draws hold.
  double JudgeDraws(const Law& law) {
    DrawFindings findings = TestDraws(law);
    if (findings.fault) Fail(opjudge_v1_CAUSE_DISTRIBUTION, *std::move(findings.fault));
    const opjudge_v1_Draw* draw = opjudge_v1_Call_draw(&call_.wire);
    const opjudge_v1_Draw* twin = draw == nullptr ? nullptr : opjudge_v1_Draw_twin(draw);
    if (twin == nullptr || findings.information <= kSurprise) return findings.information;
    // Reseeding and checkpointing put the state back, and so repeat draws rightly.
    const bool stuck = !opjudge_v1_Draw_advanced(twin);
    if (stuck || opjudge_v1_Draw_state(twin) != opjudge_v1_Draw_state(draw)) {
      Fail(opjudge_v1_CAUSE_REPEATED_DRAW,
           std::format("it draws the same numbers as call {} of this process, {}",
                       opjudge_v1_Draw_sequence(twin),
                       stuck ? "which did not advance the generator"
                             : "although the generator's state differed"));
    }
    return findings.information;
  }

  // Memory that was just freed may hold the same draw from the same seed, so an unchanged tensor
  // proves nothing if the generator is seen to advance.
  void JudgeOverwriting(const Claim& claim) {
    const opjudge_v1_Draw* draw = opjudge_v1_Call_draw(&call_.wire);
    if (!call_.op.mutates.front() || (draw != nullptr && opjudge_v1_Draw_advanced(draw))) return;
    if (claim.tensor.equal(call_.arguments().front().toTensor())) {
      Fail(opjudge_v1_CAUSE_CONTRACT, "argument `self` is unchanged: the draws were never written");
    }
  }

  // `other` is right too, where it differs from `expected` in how it treats NaN and infinity.
  Assessment AssessProduct(const Claim& claim, const at::Tensor& expected,
                           const at::Tensor& other) const {
    const Operands operands(claim, expected, other.to(claim.tensor.scalar_type()));
    const Comparison comparison = operands.comparison();
    return AssessCalibrated(Measure(comparison, kScaling), comparison, kScaling);
  }

  void Record(Assessment assessment, std::string_view context) {
    if (!assessment.passed()) Fail(assessment.cause, std::string(context) + assessment.reason);
    verdict_.outputs.front().measurements = std::move(assessment.measurements);
  }

  void JudgeDropout() {
    const at::Tensor& input = call_.arguments().front().toTensor();
    const Claim& output = claims_.front();
    if (output.index != 0 || !input.is_floating_point()) {
      return Skip(opjudge_v1_CAUSE_NOTHING_TO_COMPARE, "the call has no float output to compare");
    }
    if (output.tensor.sizes() != input.sizes() || output.tensor.dtype() != input.dtype()) {
      return Fail(opjudge_v1_CAUSE_STRUCTURE, "result 0 should have the input's shape and dtype");
    }
    const double p = call_.Argument("p").toDouble();
    const double keep = call_.FlagIs("train", false) ? 1 : name_ == "_fused_dropout" ? p : 1 - p;
    const at::Tensor wide = input.to(input.element_size() < 4 ? at::kFloat : at::kDouble);
    const at::Tensor scaled = wide * (keep == 0 ? 0 : 1 / keep);

    // Without a mask the output tells what was kept, except where the input is zero or not finite.
    const bool has_mask = claims_.size() > 1 && keep < 1 && input.numel() > 0;
    std::vector<at::Tensor> readings{keep < 1 ? output.tensor.ne(0)
                                              : wide.new_ones(input.sizes(), at::kBool)};
    if (has_mask) readings = ReadDropoutMask(claims_[1].tensor, input.sizes());
    if (readings.empty()) {
      return Fail(opjudge_v1_CAUSE_STRUCTURE,
                  "the mask has neither a value nor a bit for each element");
    }
    std::optional<Assessment> assessment;
    at::Tensor kept;
    for (const at::Tensor& reading : readings) {
      Assessment tried = AssessProduct(output, scaled * reading, at::where(reading, scaled, 0));
      if (assessment && (assessment->passed() || !tried.passed())) continue;
      assessment = std::move(tried);
      kept = reading;
    }
    if (call_.explains) {
      verdict_.expectations.push_back(
          ExpectCalibrated(output, {.reference = scaled}, kScaling, {}));
      verdict_.expectations.back().demand = opjudge_v1_DEMAND_VALUES_OR_ZERO;
    }
    Record(*std::move(assessment), "given the mask, ");
    if (!has_mask) kept = kept.masked_select(input.ne(0).logical_and(input.isfinite()));
    JudgeDraws(CoinFlips(kept, c10::scalar_to_tensor(keep), input.scalar_type()));
  }

  void JudgeLeak() {
    const at::Tensor input = call_.arguments().front().toTensor().to(at::kDouble);
    const double lower = call_.Argument("lower").toScalar().toDouble();
    const double upper = call_.Argument("upper").toScalar().toDouble();
    at::Tensor slope = c10::scalar_to_tensor((lower + upper) / 2);
    if (call_.FlagIs("training", true)) {
      const auto noise = std::ranges::find_if(claims_, [](const Claim& c) { return c.index == 1; });
      if (noise == claims_.end() || claims_.front().index == 1) {
        return Skip(opjudge_v1_CAUSE_NOTHING_TO_COMPARE, "the call does not show its noise");
      }
      slope = noise->tensor;
      JudgeDraws(Uniform(slope.masked_select(input.lt(0)), lower, upper));
    }
    const at::Tensor expected = at::where(input.lt(0), input * slope, input);
    Record(AssessProduct(claims_.front(), expected, expected), "given the noise, ");
  }

  void JudgePermutation(const at::Tensor& output) {
    const at::Tensor order = output.to(at::kLong);
    if (!std::get<0>(order.sort()).equal(at::arange(order.numel()))) {
      return Fail(opjudge_v1_CAUSE_INVALID_ANSWER, "it does not hold each number exactly once");
    }
    // Which of two neighbours is the larger is a fair coin.
    const at::Tensor pairs = order.slice(0, 0, order.numel() / 2 * 2).view({order.numel() / 2, 2});
    JudgeDraws(CoinFlips(pairs.select(1, 0).lt(pairs.select(1, 1)), c10::scalar_to_tensor(0.5),
                         at::kFloat));
  }

  // The law covers only the first share of each draw.
  void JudgeShares(const at::Tensor& shares) {
    if (!All(shares.ge(0).logical_and(shares.le(1)))) {
      Fail(opjudge_v1_CAUSE_DISTRIBUTION, "it draws a share that is no number from 0 to 1");
    }
  }

  void JudgeChoices(const at::Tensor& choices) {
    const at::Tensor& weights = call_.arguments().front().toTensor();
    if (!All(choices.ge(0).logical_and(choices.lt(weights.size(-1))))) {
      return Fail(opjudge_v1_CAUSE_DISTRIBUTION, "it chooses a category that does not exist");
    }
    const bool replaces = call_.FlagIs("replacement", true);
    if (!replaces && std::get<0>(choices.sort(-1)).diff().eq(0).any().item<bool>()) {
      return Fail(opjudge_v1_CAUSE_INVALID_ANSWER,
                  "it chooses a category twice, without replacement");
    }
    // Without replacement the others may run out.
    const at::Tensor needed = weights.gt(0).sum(-1).clamp_max(choices.size(-1));
    const at::Tensor weighted = weights.gather(-1, choices).gt(0);
    if (!All(replaces ? weighted : weighted.sum(-1).eq(needed))) {
      Fail(opjudge_v1_CAUSE_DISTRIBUTION, "it chooses a category whose weight is zero");
    }
  }

  const Invocation& call_;
  const std::string_view name_;
  const std::vector<Claim>& claims_;
  Verdict verdict_;
};

}  // namespace

Verdict TryRandomCall(const Invocation& call) { return RandomTrial(call).Run(); }

}  // namespace opjudge
