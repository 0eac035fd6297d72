#include "server/replay/judge.h"

#include <unistd.h>

#include <new>

#include "common/upb.h"
#include "server/replay/contract.h"
#include "server/replay/failure.h"
#include "server/replay/invocation.h"
#include "server/replay/trial.h"

namespace opjudge {
namespace {

// An expanded tensor is small on the wire, and may yet be too large to raise or to loop over.
bool FitsInMemory(const Invocation& call) {
  static const double kMemoryBytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = 0;
  const auto add = [&](const at::Tensor& tensor) {
    bytes += static_cast<double>(tensor.numel()) * static_cast<double>(tensor.element_size());
  };
  for (const at::Tensor* input : call.inputs) add(*input);
  for (const c10::IValue& result : call.decoded.results()) ForEachTensor(result, add);
  return bytes <= kMemoryBytes;
}

}  // namespace

Judge::Judge(int threads) { SetUpLibtorch(threads); }

Judge::~Judge() = default;

Verdict Judge::Decide(const opjudge_v1_Call& call, const std::byte* memory) {
  try {
    return DecideOrThrow(call, memory);
  } catch (const BindError& error) {
    return Skip(call, opjudge_v1_CAUSE_INVALID_CALL, FirstLine(error));
  } catch (const std::exception& error) {
    if (IsOutOfMemory(error)) {
      return Skip(call, opjudge_v1_CAUSE_RESOURCE_LIMIT,
                  "the replay needs more memory than the server has");
    }
    return Skip(call, opjudge_v1_CAUSE_NOT_REPLAYABLE,
                "the server cannot replay it: " + FirstLine(error));
  }
}

Verdict Judge::DecideOrThrow(const opjudge_v1_Call& call, const std::byte* memory) {
  const opjudge_v1_Origin* origin = opjudge_v1_Call_origin(&call);
  Operator* op = origin == nullptr ? nullptr : Find(View(opjudge_v1_Origin_op(origin)));
  if (op == nullptr) {
    return Skip(call, opjudge_v1_CAUSE_UNKNOWN_OPERATOR,
                "the server's PyTorch has no such operator");
  }
  if (op->rule == nullptr) {
    return Skip(call, opjudge_v1_CAUSE_NO_RULE, "there is no rule for this operator");
  }
  const Invocation invocation(*op, call, memory);
  if (!FitsInMemory(invocation)) throw std::bad_alloc();
  Verdict verdict = TryCall(invocation, op->confirmed_signatures);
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
  std::unique_ptr<Operator> op = Operator::Find(name);
  return op == nullptr ? nullptr : operators_.emplace(name, std::move(op)).first->second.get();
}

}  // namespace opjudge
