#include "server/replay/judge.h"

#include <new>

#include "common/upb.h"
#include "server/replay/bench_operator.h"
#include "server/replay/calibration.h"
#include "server/replay/compare.h"
#include "server/replay/contract.h"
#include "server/replay/failure.h"
#include "server/replay/fixed_trial.h"
#include "server/replay/gpu.h"
#include "server/replay/invocation.h"
#include "server/replay/parts.h"
#include "server/replay/random.h"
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
  if (KindOf(call) == Kind::kRandom) return TryRandomCall(call);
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

std::string_view NameOf(const opjudge_v1_Call& call) {
  const opjudge_v1_Origin* origin = opjudge_v1_Call_origin(&call);
  return origin == nullptr ? "" : View(opjudge_v1_Origin_op(origin));
}

std::string_view StandardOf(const opjudge_v1_Call& call, std::string_view of_run) {
  const std::string_view own = View(opjudge_v1_Call_standard(&call));
  return own.empty() ? of_run : own;
}

}  // namespace

Judge::Judge(int threads, const bench::Registry& bench) : bench_(bench) { SetUpLibtorch(threads); }

Judge::~Judge() = default;

Verdict Judge::Decide(const opjudge_v1_Call& call, const std::byte* memory,
                      std::string_view standard, Gpu* gpu) {
  standard = StandardOf(call, standard);
  const std::optional<Standard> known = FindStandard(standard);
  if (!known) return Skip(call, opjudge_v1_CAUSE_INVALID_CALL, NoSuchStandard(standard));
  try {
    return DecideOrThrow(call, memory, *known, gpu);
  } catch (const GpuFault&) {
    throw;
  } catch (const NotCoveredError& error) {
    return Skip(call, opjudge_v1_CAUSE_NO_RULE, FirstLine(error));
  } catch (const BindError& error) {
    return Skip(call, opjudge_v1_CAUSE_INVALID_CALL, FirstLine(error));
  } catch (const std::exception& error) {
    if (IsOutOfMemory(error)) {
      return Skip(
          call, opjudge_v1_CAUSE_RESOURCE_LIMIT,
          "the replay needs more memory than a worker may use; raise the server's --worker-memory");
    }
    return Skip(call, opjudge_v1_CAUSE_NOT_REPLAYABLE,
                "the server cannot replay it: " + FirstLine(error));
  }
}

void Judge::Prefetch(const opjudge_v1_Call& call, const std::byte* memory,
                     std::string_view standard, Gpu& gpu) {
  if (!gpu.IsLargeEnough(call) || FindStandard(StandardOf(call, standard)) != Standard::kCalibrated)
    return;
  try {
    const Operator* op = Find(NameOf(call));
    if (op != nullptr && op->rule != nullptr) gpu.Prefetch(Invocation(*op, call, memory), memory);
  } catch (const GpuFault&) {
    throw;
  } catch (const std::exception&) {
    // `Decide` will say what is wrong with the call.
    return;
  }
}

Verdict Judge::DecideOrThrow(const opjudge_v1_Call& call, const std::byte* memory,
                             Standard standard, Gpu* gpu) {
  const std::string_view name = NameOf(call);
  if (name == kCompareOperator) return Compare(call, memory, standard);
  Operator* op = Find(name);
  if (op == nullptr) {
    return Skip(
        call, opjudge_v1_CAUSE_UNKNOWN_OPERATOR,
        "the server has neither this operator nor a bench function for it; a --plugin can add one");
  }
  if (op->rule == nullptr) {
    return Skip(call, opjudge_v1_CAUSE_NO_RULE, "there is no rule for this operator");
  }
  const Invocation invocation(*op, call, memory);
  if (!FitsInMemory(invocation)) throw std::bad_alloc();
  Verdict verdict = gpu != nullptr && standard == Standard::kCalibrated
                        ? TryGpuFirst(invocation, *op, memory, *gpu)
                        : Try(invocation, *op, standard);
  if (verdict.status == opjudge_v1_STATUS_FAIL) return verdict;
  if (auto breach = FindContractBreach(invocation)) {
    return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_CONTRACT, *std::move(breach),
            std::move(verdict.outputs)};
  }
  return verdict;
}

Operator* Judge::Find(std::string_view name) {
  if (const auto known = operators_.find(name); known != operators_.end()) {
    return known->second.get();
  }
  // Unknown names are not kept: a client could invent them without end.
  const auto entry = bench_.entries().find(name);
  std::unique_ptr<Operator> op =
      entry != bench_.entries().end() ? MakeBenchOperator(entry->second) : Operator::Find(name);
  return op == nullptr ? nullptr : operators_.emplace(name, std::move(op)).first->second.get();
}

}  // namespace opjudge
