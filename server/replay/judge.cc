#include "server/replay/judge.h"

#include <exception>
#include <optional>
#include <utility>

#include "common/standard.h"
#include "common/upb.h"
#include "server/replay/evidence.h"
#include "server/replay/failure.h"
#include "server/replay/gpu.h"
#include "server/replay/hearing.h"
#include "server/replay/invocation.h"
#include "server/replay/overflow.h"
#include "server/replay/replay.h"
#include "server/replay/substitute.h"

namespace opjudge {
namespace {

std::string_view StandardOf(const opjudge_v1_Call& call, std::string_view of_run) {
  const std::string_view own = View(opjudge_v1_Call_standard(&call));
  return own.empty() ? of_run : own;
}

// Other values would mend neither a shape nor an input.
bool GetsSubstitute(const opjudge_v1_Call& call, const Verdict& verdict) {
  return !Items(opjudge_v1_Call_substituted_blobs, &call).empty() &&
         verdict.status != opjudge_v1_STATUS_SKIP && verdict.cause != opjudge_v1_CAUSE_STRUCTURE &&
         verdict.cause != opjudge_v1_CAUSE_CONTRACT;
}

}  // namespace

Judge::Judge(int threads, const bench::Registry& bench) : operators_(bench) {
  SetUpLibtorch(threads);
}

Verdict Judge::Decide(const opjudge_v1_Call& call, const std::byte* memory,
                      std::string_view standard, Gpu* gpu) {
  standard = StandardOf(call, standard);
  const std::optional<Standard> known = FindStandard(standard);
  if (!known) {
    return {opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_INVALID_CALL, NoSuchStandard(standard),
            ListOutputs(call)};
  }
  Hearing hearing(operators_, call, memory, /*explains=*/false);
  Verdict verdict = hearing.Decide(*known, gpu);
  verdict.strided_input = HasStridedInput(call);
  const Invocation* bound = hearing.call();
  if (bound == nullptr) return verdict;
  IfPossible([&] { verdict.overflow = FindOverflow(*bound, verdict); });
  if (GetsSubstitute(call, verdict)) {
    IfPossible([&] {
      const std::optional<Outcome> reference = hearing.Reference();
      if (reference) verdict.substitute = MakeSubstitute(*bound, *reference);
    });
  }
  return verdict;
}

std::vector<at::Tensor> Judge::Explain(const opjudge_v1_Call& call, const std::byte* memory,
                                       uint64_t max_bytes, opjudge_v1_WorkResponse* response,
                                       upb_Arena* arena) {
  opjudge_v1_Call* copy = CopyOf(call, arena);
  Hearing hearing(operators_, *copy, memory, /*explains=*/true);
  // The other standards have no allowance for each element.
  Verdict verdict = hearing.Decide(Standard::kCalibrated, nullptr);
  std::vector<at::Tensor> arrays;
  if (hearing.call() == nullptr) return arrays;
  if (verdict.status != opjudge_v1_STATUS_FAIL) verdict.expectations.clear();
  IfPossible([&] {
    arrays = WriteEvidence(*hearing.call(), copy, std::move(verdict), max_bytes, response, arena);
  });
  return arrays;
}

void Judge::Prefetch(const opjudge_v1_Call& call, const std::byte* memory,
                     std::string_view standard, Gpu& gpu) {
  if (!gpu.IsLargeEnough(call) || FindStandard(StandardOf(call, standard)) != Standard::kCalibrated)
    return;
  try {
    const Operator* op = operators_.Find(OperatorNameOf(call));
    if (op != nullptr && op->rule != nullptr) gpu.Prefetch(Invocation(*op, call, memory), memory);
  } catch (const GpuFault&) {
    throw;
  } catch (const std::exception&) {
    // `Decide` will say what is wrong with the call.
    return;
  }
}

}  // namespace opjudge
