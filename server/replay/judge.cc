#include "server/replay/judge.h"

#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>
#include <new>
#include <optional>

#include "common/upb.h"
#include "server/replay/bench_operator.h"
#include "server/replay/calibration.h"
#include "server/replay/compare.h"
#include "server/replay/contract.h"
#include "server/replay/evidence.h"
#include "server/replay/failure.h"
#include "server/replay/fixed_trial.h"
#include "server/replay/gpu.h"
#include "server/replay/invocation.h"
#include "server/replay/overflow.h"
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

// A race may spare the first run. The reference then tells whether the second is right as well.
std::optional<Verdict> FindFaultyRepeat(const Invocation& call, Operator& op,
                                        const std::byte* memory, Standard standard) {
  const opjudge_v1_SelfCheck* check = opjudge_v1_Call_self_check(&call.wire);
  if (check == nullptr || opjudge_v1_SelfCheck_mode(check) != opjudge_v1_SELF_CHECK_MODE_REPEAT) {
    return std::nullopt;
  }
  const Arena arena = NewArena();
  for (const opjudge_v1_Call* wire : CallsOfReruns(call.wire, arena.get())) {
    Invocation repeat(op, *wire, memory);
    repeat.explains = call.explains;
    const auto same = [](const Claim& a, const Claim& b) {
      return a.tensor.dtype() == b.tensor.dtype() && a.tensor.element_size() > 1 &&
             a.tensor.equal(b.tensor);
    };
    if (std::ranges::equal(CollectClaims(call), CollectClaims(repeat), same)) continue;
    Verdict verdict = Try(repeat, op, standard);
    if (verdict.status != opjudge_v1_STATUS_FAIL) continue;
    verdict.cause = opjudge_v1_CAUSE_SELF_CHECK;
    verdict.reason = "the call is right, but in a second run on the same inputs " + verdict.reason;
    return verdict;
  }
  return std::nullopt;
}

// An operator that never runs, made from the client's schema.
struct StandIn {
  explicit StandIn(const opjudge_v1_Call& call)
      : schema(torch::jit::parseSchema(std::string(View(opjudge_v1_Call_schema(&call))))),
        op(Operator::Create(schema, &rule, nullptr)) {}

  const Rule rule{Kind::kAccumulating};
  const c10::FunctionSchema schema;
  const std::unique_ptr<Operator> op;
};

bool LacksReference(const Verdict& verdict) {
  return verdict.cause == opjudge_v1_CAUSE_NO_RULE ||
         verdict.cause == opjudge_v1_CAUSE_UNKNOWN_OPERATOR ||
         verdict.cause == opjudge_v1_CAUSE_NOT_REPLAYABLE;
}

Verdict OrSkip(const opjudge_v1_Call& call, const auto& decide) {
  try {
    return decide();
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

// For what only adds to a verdict, and must not cost it.
void IfPossible(const auto& step) {
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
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

// A verdict, and what it was reached with.
struct Judge::Hearing {
  const opjudge_v1_Call& wire;
  const std::byte* memory;
  bool explains = false;
  std::optional<StandIn> stand_in;
  // Empty if the call could not be bound to an operator.
  std::optional<Invocation> call;
  Verdict verdict;
  bool self_checked = false;
};

Verdict Judge::Decide(const opjudge_v1_Call& call, const std::byte* memory,
                      std::string_view standard, Gpu* gpu) {
  standard = StandardOf(call, standard);
  const std::optional<Standard> known = FindStandard(standard);
  if (!known) return Skip(call, opjudge_v1_CAUSE_INVALID_CALL, NoSuchStandard(standard));
  Hearing hearing{call, memory};
  Hear(hearing, *known, gpu);
  Verdict& verdict = hearing.verdict;
  verdict.strided_input = HasStridedInput(call);
  if (!hearing.call) return std::move(verdict);
  IfPossible([&] { verdict.overflow = FindOverflow(*hearing.call, verdict); });
  if (!Items(opjudge_v1_Call_substituted_blobs, &call).empty()) {
    IfPossible([&] {
      const bool judged = verdict.status != opjudge_v1_STATUS_SKIP;
      if (!judged || verdict.cause == opjudge_v1_CAUSE_STRUCTURE ||
          verdict.cause == opjudge_v1_CAUSE_CONTRACT)
        return;
      const std::optional<Outcome> reference = hearing.self_checked
                                                   ? PreciseRerun(*hearing.call, memory)
                                                   : ReplayReference(*hearing.call);
      if (reference) verdict.substitute = MakeSubstitute(*hearing.call, *reference);
    });
  }
  return std::move(verdict);
}

std::vector<at::Tensor> Judge::Explain(const opjudge_v1_Call& call, const std::byte* memory,
                                       uint64_t max_bytes, opjudge_v1_WorkResponse* response,
                                       upb_Arena* arena) {
  opjudge_v1_Call* copy = CopyOf(call, arena);
  Hearing hearing{.wire = *copy, .memory = memory, .explains = true};
  // The other standards have no allowance for each element.
  Hear(hearing, Standard::kCalibrated, nullptr);
  std::vector<at::Tensor> arrays;
  if (!hearing.call) return arrays;
  if (hearing.verdict.status != opjudge_v1_STATUS_FAIL) hearing.verdict.expectations.clear();
  IfPossible([&] {
    arrays =
        WriteEvidence(*hearing.call, copy, std::move(hearing.verdict), max_bytes, response, arena);
  });
  return arrays;
}

void Judge::Hear(Hearing& hearing, Standard standard, Gpu* gpu) {
  Verdict& verdict = hearing.verdict;
  verdict = OrSkip(hearing.wire, [&] { return ByReference(hearing, standard, gpu); });
  if (!LacksReference(verdict)) return;
  // The client's schema still tells what the outputs are.
  IfPossible([&] {
    if (!hearing.call) {
      hearing.call.emplace(*hearing.stand_in.emplace(hearing.wire).op, hearing.wire,
                           hearing.memory);
      hearing.call->explains = hearing.explains;
    }
    if (!FitsInMemory(*hearing.call)) hearing.call.reset();
  });
  if (hearing.call && opjudge_v1_Call_has_self_check(&hearing.wire)) {
    verdict = OrSkip(hearing.wire, [&] { return TryAgainstReruns(*hearing.call, hearing.memory); });
    hearing.self_checked = true;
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

Verdict Judge::ByReference(Hearing& hearing, Standard standard, Gpu* gpu) {
  const opjudge_v1_Call& call = hearing.wire;
  const std::byte* memory = hearing.memory;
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
  Invocation& invocation = hearing.call.emplace(*op, call, memory);
  invocation.explains = hearing.explains;
  if (!FitsInMemory(invocation)) {
    hearing.call.reset();
    throw std::bad_alloc();
  }
  Verdict verdict = gpu != nullptr && standard == Standard::kCalibrated
                        ? TryGpuFirst(invocation, *op, memory, *gpu)
                        : Try(invocation, *op, standard);
  if (verdict.status == opjudge_v1_STATUS_FAIL) return verdict;
  if (std::optional<Breach> breach = FindContractBreach(invocation)) {
    return {.status = opjudge_v1_STATUS_FAIL,
            .cause = opjudge_v1_CAUSE_CONTRACT,
            .reason = std::move(breach->reason),
            .outputs = std::move(verdict.outputs),
            .expectations = std::move(breach->expectations)};
  }
  if (verdict.status == opjudge_v1_STATUS_SKIP) return verdict;
  return FindFaultyRepeat(invocation, *op, memory, standard).value_or(std::move(verdict));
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
