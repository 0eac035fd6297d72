#include "server/replay/trial.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/replay/appeal.h"
#include "server/replay/calibration.h"
#include "server/replay/claims.h"
#include "server/replay/factors.h"
#include "server/replay/failure.h"
#include "server/replay/meter.h"
#include "server/replay/replay.h"
#include "server/replay/strata.h"

namespace opjudge {
namespace {

// A healthy call is usually acquitted by the first few runs; only a failure needs them all.
constexpr int kEarlyJitterRuns = 2;
constexpr int kJitterRuns = 8;
constexpr size_t kMaxSignatures = 1 << 14;

at::Tensor CounterpartIn(const Outcome* outcome, const Claim& claim) {
  return outcome == nullptr ? at::Tensor() : Counterpart(*outcome, claim);
}

bool IsExact(const Invocation& call, const Claim& claim) {
  return call.kind == Kind::kExact || call.kind == Kind::kRounded ||
         !IsInexact(claim.tensor.scalar_type());
}

class Trial {
 public:
  explicit Trial(const Invocation& call)
      : call_(call),
        on_host_(call.decoded.device().is_cpu()),
        claims_(call.claims),
        findings_(claims_.size()) {}

  Verdict Run(std::unordered_set<uint64_t>& confirmed_signatures) {
    const uint64_t signature = Signature(call_);
    const bool spares_baseline = confirmed_signatures.contains(signature) && AllCalibrated();

    const Outcome* model = spares_baseline ? Reference() : Baseline();
    if (model == nullptr) model = spares_baseline ? Baseline() : Reference();
    if (model == nullptr) {
      return Skipped(opjudge_v1_CAUSE_NOT_REPLAYABLE, "the server cannot replay it: " + error_);
    }
    const bool is_raised = !baseline_.outcome || model != &*baseline_.outcome;
    if (auto fault = FindStructuralFault(call_, claims_, *model, is_raised)) {
      Verdict verdict =
          Conclude(opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_STRUCTURE, *std::move(fault));
      if (call_.explains) verdict.expectations = ExpectForms(claims_, *model, is_raised);
      return verdict;
    }
    if (!is_raised && confirmed_signatures.size() < kMaxSignatures) {
      confirmed_signatures.insert(signature);
    }
    Assess(*model);
    return Decide();
  }

  // Hears no appeal, and gives no reason.
  Verdict RunOnDevice(bool with_baseline) {
    baseline_.tried = !with_baseline;
    const bool is_raised = AllCalibrated();
    const Outcome* model = is_raised ? Reference() : Baseline();
    if (model == nullptr || FindStructuralFault(call_, claims_, *model, is_raised)) {
      return Conclude(opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_STRUCTURE, "");
    }
    Assess(*model);
    for (const Finding& finding : findings_) {
      if (!finding.assessment.passed())
        return Conclude(opjudge_v1_STATUS_FAIL, finding.assessment.cause, "");
    }
    return Decide();
  }

 private:
  struct Finding {
    // Undefined if the claim is not compared.
    at::Tensor expected;
    at::Tensor spread;
    // Empty if it is compared exactly.
    std::optional<Tolerance> tolerance;
    Assessment assessment;
  };

  struct LazyReplay {
    bool tried = false;
    std::optional<Outcome> outcome;
  };

  bool AllCalibrated() const {
    return std::ranges::all_of(claims_,
                               [&](const Claim& c) { return !c.specified || !IsExact(call_, c); });
  }

  void Assess(const Outcome& model) {
    if (!model.opaque.empty()) {
      hiding_claims_ = HideOpaque(call_, model);
      claims_ = hiding_claims_;
    }
    for (size_t i = 0; i < claims_.size(); ++i) {
      if (!claims_[i].specified) continue;
      findings_[i].expected = Counterpart(model, claims_[i]);
      if (!findings_[i].expected.defined() || IsFreeFactor(call_, claims_[i])) continue;
      if (IsExact(call_, claims_[i])) {
        AssessExactly(i);
      } else {
        suspects_.push_back(i);
      }
    }
    if (!suspects_.empty()) AssessInTiers();
  }

  // Many kernels exist in some precisions only, so the CPU goes on without those that throw.
  template <typename Step>
  bool Attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const BindError&) {
      throw;
    } catch (const std::exception& error) {
      if (!on_host_ || IsOutOfMemory(error)) throw;
      if (error_.empty()) error_ = FirstLine(error);
      return false;
    }
  }

  template <typename Replay>
  const Outcome* Get(LazyReplay& lazy, const Replay& replay) {
    if (!std::exchange(lazy.tried, true)) Attempt([&] { lazy.outcome = replay(); });
    return lazy.outcome ? &*lazy.outcome : nullptr;
  }

  // Each is null if it cannot run.
  const Outcome* Baseline() {
    return Get(baseline_, [&] { return ReplayBaseline(call_); });
  }
  const Outcome* Raised(c10::ScalarType type) {
    return Get(type == at::kDouble ? in_double_ : in_float_,
               [&] { return ReplayRaised(call_, type); });
  }
  const Outcome* Reference() {
    const Outcome* reference = Raised(ReferenceType(call_));
    return reference != nullptr ? reference : Raised(at::kDouble);
  }

  void AssessExactly(size_t i) {
    const Claim& claim = claims_[i];
    Finding& finding = findings_[i];
    if (finding.expected.scalar_type() != claim.tensor.scalar_type()) {
      finding.expected = finding.expected.to(claim.tensor.scalar_type());
    }
    const bool flush = opjudge_v1_Numerics_flush_to_zero(&call_.numerics);
    const Meter& meter = MeterFor(claim.tensor.is_cpu());
    finding.assessment =
        meter.AssessExact(Operands(claim, {}, finding.expected).comparison(), flush);
    if (finding.assessment.passed() || call_.kind != Kind::kRounded) return;
    const Operands operands(claim, CounterpartIn(Reference(), claim), finding.expected);
    finding.assessment = meter.AssessExact(operands.comparison(), flush);
  }

  void AssessInTiers() {
    Calibration calibration(call_);
    const Outcome* reference = Reference();
    if (reference == nullptr) {
      calibration.AllowForRoughReference();
      Acquit(calibration, *Baseline(), nullptr);
      return;
    }
    if (Acquit(calibration, *reference, nullptr)) return;
    if (Baseline() != nullptr && Acquit(calibration, *reference, Baseline())) return;
    const Outcome* precise = Raised(at::kDouble);
    if (precise == nullptr) return;
    if (reference != precise) ReleaseFloatReference(*precise);
    AssessWithJitter(calibration, *precise);
  }

  // The jittered replays need the room.
  void ReleaseFloatReference(const Outcome& precise) {
    for (const size_t i : suspects_) {
      const at::Tensor center = Counterpart(precise, claims_[i]);
      if (center.defined() &&
          findings_[i].expected.is_same(CounterpartIn(Reference(), claims_[i]))) {
        findings_[i].expected = center;
      }
    }
    in_float_.outcome.reset();
  }

  void AssessWithJitter(Calibration& calibration, const Outcome& reference) {
    Attempt([&] { calibration.AllowForAtomics(); });
    for (int run = 0; run < kJitterRuns; ++run) {
      Outcome jittered;
      Attempt([&] { jittered = calibration.ReplayJittered(run); });
      for (const size_t i : suspects_) {
        const at::Tensor center = Counterpart(reference, claims_[i]);
        if (!center.defined()) continue;
        at::Tensor& spread = findings_[i].spread;
        if (!spread.defined()) spread = calibration.InitialSpread(center);
        const at::Tensor moved = Counterpart(jittered, claims_[i]);
        if (moved.defined()) Calibration::WidenSpread(center, moved, spread);
      }
      const bool assess = run + 1 == kEarlyJitterRuns || run + 1 == kJitterRuns;
      if (assess && Acquit(calibration, reference, Baseline())) return;
    }
  }

  // Assesses the suspects again, and tells whether none is left.
  bool Acquit(const Calibration& calibration, const Outcome& reference, const Outcome* baseline) {
    std::erase_if(suspects_, [&](size_t i) {
      const Claim& claim = claims_[i];
      Finding& finding = findings_[i];
      const at::Tensor center = Counterpart(reference, claim);
      const Evidence evidence{center.defined() ? center : finding.expected,
                              CounterpartIn(baseline, claim), finding.spread};
      // Without a baseline, the elements of a pointwise output lend each other nothing.
      const bool by_size =
          call_.kind == Kind::kAccumulating ? call_.rule.has(kSeparateSums) : baseline != nullptr;
      finding.tolerance = calibration.ToleranceFor(claim);
      finding.assessment = AssessInStrata(claim, evidence, *finding.tolerance, by_size);
      return finding.assessment.passed();
    });
    return suspects_.empty();
  }

  Verdict Decide() {
    bool compared = false;
    bool undecided = false;
    for (size_t i = 0; i < claims_.size(); ++i) {
      const Finding& finding = findings_[i];
      compared |= finding.expected.defined();
      if (finding.assessment.passed()) continue;
      const Opinion opinion = Review(call_, claims_[i], finding.expected);
      undecided |= opinion.ruling == Ruling::kUndecided;
      if (opinion.ruling != Ruling::kWrong) continue;
      const std::string where = Where(call_, claims_[i]);
      if (!opinion.flaw.empty()) return Invalid(where + opinion.flaw);
      std::vector<Expectation> expectations;
      if (call_.explains) expectations.push_back(Expect(claims_[i], finding));
      Verdict verdict = Conclude(opjudge_v1_STATUS_FAIL, finding.assessment.cause,
                                 where + finding.assessment.reason);
      verdict.expectations = std::move(expectations);
      return verdict;
    }
    if (compared && call_.rule.ambiguity == Ambiguity::kFactors) {
      const Opinion opinion = ReviewFactors(call_);
      if (opinion.ruling == Ruling::kWrong) return Invalid(opinion.flaw);
      undecided |= opinion.ruling == Ruling::kUndecided;
    }
    if (undecided) return Skipped(opjudge_v1_CAUSE_NO_RULE, WhyUndecided(call_));
    if (!compared) return NothingToCompare(call_);
    return Conclude(opjudge_v1_STATUS_PASS, opjudge_v1_CAUSE_UNSPECIFIED, "");
  }

  // From the replays that the last assessment had.
  Expectation Expect(const Claim& claim, const Finding& finding) {
    if (!finding.tolerance) {
      return ExpectExact(claim,
                         CounterpartIn(call_.kind == Kind::kRounded ? Reference() : nullptr, claim),
                         finding.expected, opjudge_v1_Numerics_flush_to_zero(&call_.numerics));
    }
    const Outcome* reference = in_double_.outcome ? &*in_double_.outcome : Reference();
    const at::Tensor center = CounterpartIn(reference, claim);
    const Evidence evidence{center.defined() ? center : finding.expected,
                            CounterpartIn(Baseline(), claim), finding.spread};
    Expectation expectation =
        ExpectCalibrated(claim, evidence, *finding.tolerance, finding.assessment);
    if (const at::Tensor opaque = reference != nullptr ? OpaqueIn(*reference, claim) : at::Tensor();
        opaque.defined()) {
      Excuse(opaque, expectation);
    }
    return expectation;
  }

  Verdict Invalid(std::string flaw) {
    return Conclude(opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_INVALID_ANSWER, std::move(flaw));
  }

  Verdict Skipped(opjudge_v1_Cause cause, std::string reason) {
    return Conclude(opjudge_v1_STATUS_SKIP, cause, std::move(reason));
  }

  Verdict Conclude(opjudge_v1_Status status, opjudge_v1_Cause cause, std::string reason) {
    Verdict verdict{status, cause, std::move(reason), ListOutputs(call_)};
    for (size_t i = 0; i < findings_.size(); ++i) {
      verdict.outputs[i].measurements = std::move(findings_[i].assessment.measurements);
    }
    return verdict;
  }

  const Invocation& call_;
  const bool on_host_;
  // The call's, or else those that hide what the replay calls opaque.
  std::span<const Claim> claims_;
  std::vector<Claim> hiding_claims_;
  // One for each claim.
  std::vector<Finding> findings_;
  // The claims that no tier has acquitted so far.
  std::vector<size_t> suspects_;
  LazyReplay baseline_;
  LazyReplay in_float_;
  LazyReplay in_double_;
  // Why the first replay that could not run did not.
  std::string error_;
};

}  // namespace

Verdict TryCall(const Invocation& call, std::unordered_set<uint64_t>& confirmed_signatures) {
  return Trial(call).Run(confirmed_signatures);
}

Verdict TryOnDevice(const Invocation& call, bool with_baseline) {
  return Trial(call).RunOnDevice(with_baseline);
}

bool NeedsOwnPrecision(const Invocation& call) {
  const auto is_double = [](const at::Tensor* tensor) {
    return c10::toRealValueType(tensor->scalar_type()) == at::kDouble;
  };
  return std::ranges::any_of(call.inputs, is_double) ||
         std::ranges::any_of(call.claims, [&](const Claim& claim) {
           return claim.specified && (IsExact(call, claim) || is_double(&claim.tensor));
         });
}

}  // namespace opjudge
