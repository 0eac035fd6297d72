#include "server/replay/hearing.h"

#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "common/upb.h"
#include "server/replay/compare.h"
#include "server/replay/contract.h"
#include "server/replay/failure.h"
#include "server/replay/fixed_trial.h"
#include "server/replay/parts.h"
#include "server/replay/random.h"
#include "server/replay/self_check.h"
#include "server/replay/substitute.h"
#include "server/replay/tensor_memory.h"
#include "server/replay/trial.h"

namespace opjudge {
namespace {

// An expanded tensor is small on the wire, and may yet be too large to raise or to loop over.
bool FitsInMemory(const Invocation& call) {
  double bytes = 0;
  const auto add = [&](const at::Tensor& tensor) {
    bytes += static_cast<double>(tensor.numel()) * static_cast<double>(tensor.element_size());
  };
  // Exact operators get their inputs as they are.
  if (call.rule.kind != Kind::kExact) {
    for (const at::Tensor* input : call.inputs) add(*input);
  }
  for (const c10::IValue& result : call.decoded.results()) ForEachTensor(result, add);
  return bytes <= static_cast<double>(TensorMemoryLimit());
}

Verdict Try(const Invocation& call, Operator& op, Standard standard) {
  if (call.kind == Kind::kRandom) return TryRandomCall(call);
  if (standard != Standard::kCalibrated) return TryCallByFixedLimits(call, standard);
  return TryInParts(call,
                    [&](const Invocation& part) { return TryCall(part, op.confirmed_signatures); });
}

Verdict TryGpuFirst(const Invocation& call, Operator& op, const std::byte* memory, Gpu& gpu) {
  if (std::optional<Verdict> pass = gpu.Acquit(call, memory)) return *std::move(pass);
  Verdict verdict = Try(call, op, Standard::kCalibrated);
  if (verdict.status == opjudge_v1_STATUS_PASS) gpu.NotePassOnCpu(call, verdict);
  return verdict;
}

bool LacksReference(const Verdict& verdict) {
  return verdict.cause == opjudge_v1_CAUSE_NO_RULE ||
         verdict.cause == opjudge_v1_CAUSE_UNKNOWN_OPERATOR ||
         verdict.cause == opjudge_v1_CAUSE_NOT_REPLAYABLE;
}

// Its outputs are listed later, once it is known whether the call can be bound.
Verdict Skip(opjudge_v1_Cause cause, std::string reason) {
  return {opjudge_v1_STATUS_SKIP, cause, std::move(reason)};
}

Verdict OrSkip(const auto& decide) {
  try {
    return decide();
  } catch (const GpuFault&) {
    throw;
  } catch (const NotCoveredError& error) {
    return Skip(opjudge_v1_CAUSE_NO_RULE, FirstLine(error));
  } catch (const BindError& error) {
    return Skip(opjudge_v1_CAUSE_INVALID_CALL, FirstLine(error));
  } catch (const std::exception& error) {
    if (IsOutOfMemory(error)) {
      return Skip(
          opjudge_v1_CAUSE_RESOURCE_LIMIT,
          "the replay needs more memory than a worker may use; raise the server's --worker-memory");
    }
    return Skip(opjudge_v1_CAUSE_NOT_REPLAYABLE,
                "the server cannot replay it: " + FirstLine(error));
  }
}

}  // namespace

Verdict Hearing::Decide(Standard standard, Gpu* gpu) {
  Verdict verdict = OrSkip([&] { return ByReference(standard, gpu); });
  if (LacksReference(verdict)) {
    // The client's schema still tells what the outputs are.
    const std::string_view schema = View(opjudge_v1_Call_schema(&wire_));
    if (!call_ && !schema.empty()) {
      IfPossible([&] {
        stand_in_ = operators_.StandIn(schema);
        Bind(*stand_in_);
      });
    }
    self_checked_ = call_ && opjudge_v1_Call_has_self_check(&wire_);
    if (self_checked_) verdict = OrSkip([&] { return TryAgainstReruns(*call_, memory_); });
  }
  if (verdict.outputs.empty()) verdict.outputs = call_ ? ListOutputs(*call_) : ListOutputs(wire_);
  return verdict;
}

std::optional<Outcome> Hearing::Reference() const {
  return self_checked_ ? PreciseRerun(*call_, memory_) : ReplayReference(*call_);
}

void Hearing::Bind(const Operator& op) {
  call_.emplace(op, wire_, memory_).explains = explains_;
  if (FitsInMemory(*call_)) return;
  call_.reset();
  throw std::bad_alloc();
}

Verdict Hearing::ByReference(Standard standard, Gpu* gpu) {
  const std::string_view name = OperatorNameOf(wire_);
  if (name == kCompareOperator) return Compare(wire_, memory_, standard);
  Operator* op = operators_.Find(name);
  if (op == nullptr) {
    return Skip(
        opjudge_v1_CAUSE_UNKNOWN_OPERATOR,
        "the server has neither this operator nor a bench function for it; a --plugin can add one");
  }
  if (op->rule == nullptr) {
    return Skip(opjudge_v1_CAUSE_NO_RULE, "there is no rule for this operator");
  }
  Bind(*op);
  const auto on_cpu = [&](const Invocation& call) { return Try(call, *op, standard); };
  Verdict verdict = gpu != nullptr && standard == Standard::kCalibrated
                        ? TryGpuFirst(*call_, *op, memory_, *gpu)
                        : on_cpu(*call_);
  if (verdict.status == opjudge_v1_STATUS_FAIL) return verdict;
  if (std::optional<Breach> breach = FindContractBreach(*call_)) {
    return {.status = opjudge_v1_STATUS_FAIL,
            .cause = opjudge_v1_CAUSE_CONTRACT,
            .reason = std::move(breach->reason),
            .outputs = std::move(verdict.outputs),
            .expectations = std::move(breach->expectations)};
  }
  if (verdict.status == opjudge_v1_STATUS_SKIP) return verdict;
  return FindFaultyRepeat(*call_, memory_, on_cpu).value_or(std::move(verdict));
}

}  // namespace opjudge
