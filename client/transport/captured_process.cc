#include "client/transport/captured_process.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"

namespace opjudge {
namespace {

using Cap = recording::Quota::Cap;

constexpr uint64_t kBatchBytes = uint64_t{4} << 20;
// A long segment stores fewer tensors twice. A short one is deleted sooner.
constexpr uint64_t kLongestSegmentBytes = uint64_t{1} << 30;
constexpr uint64_t kSegmentsInSpill = 32;

uint64_t SegmentBytes(const AgentState& agent) {
  if (agent.connection() == nullptr) return kLongestSegmentBytes;
  return std::min(kLongestSegmentBytes, agent.options().max_spill_bytes / kSegmentsInSpill);
}

}  // namespace

CapturedProcess::CapturedProcess(AgentState& agent, const std::string& client,
                                 std::shared_ptr<SharedMemory> memory)
    : agent_(agent),
      memory_(std::move(memory)),
      ledger_(Ledger::In(*memory_)),
      hello_(HelloOf(agent.options(), client)),
      spool_(agent.options().folder, SourceOf(agent.options(), hello_), agent.quota(),
             SegmentBytes(agent)) {
  agent_.Join(ledger_);
}

absl::Status CapturedProcess::Settle(std::span<const v1::Verdict* const> verdicts) {
  settled_ = verdicts.back()->origin().sequence() + 1;
  ABSL_RETURN_IF_ERROR(agent_.observer().OnVerdicts(hello_.client(), verdicts));
  for (const v1::Verdict* verdict : verdicts) {
    if (verdict->status() == v1::STATUS_FAIL) ledger_.CountFailure();
  }
  ledger_.Settle(settled_);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> CapturedProcess::SpoolSome(Cap cap) {
  const std::vector<CapturedCall> oldest =
      backlog_.Oldest(std::min(kBatchBytes, SegmentBytes(agent_)));
  if (oldest.empty()) return 0;
  std::vector<const v1::Call*> calls;
  calls.reserve(oldest.size());
  uint64_t bytes = 0;
  for (const CapturedCall& call : oldest) {
    calls.push_back(call.call);
    bytes += recording::SegmentWriter::MostBytesFor(*call.call);
  }
  ABSL_RETURN_IF_ERROR(spool_.Append(calls, memory_->data(), cap));
  backlog_.DropOldest(oldest.size());
  ledger_.Release(oldest.back().sequence() + 1);
  return bytes;
}

absl::Status CapturedProcess::SpoolBacklog(Cap cap) {
  for (const uint64_t end = backlog_.end(); ledger_.released() < end;) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t bytes, SpoolSome(cap));
    if (bytes == 0) break;
  }
  return absl::OkStatus();
}

absl::Status CapturedProcess::SpoolRest() {
  // An abandoned process reuses its memory at will.
  for (uint64_t first = 0; !ledger_.abandoned() && !backlog_.AwaitCalls(first, {}).empty();
       first = 0) {
    const bool last = backlog_.closed() || agent_.intake_ended();
    ABSL_RETURN_IF_ERROR(SpoolBacklog(last ? Cap::kLifted : Cap::kHolds));
  }
  return absl::OkStatus();
}

}  // namespace opjudge
