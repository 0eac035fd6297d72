#include "server/service/admit.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/service/breach.h"
#include "server/service/validate.h"

namespace opjudge {
namespace {

constexpr uint64_t kMaxSequence = std::numeric_limits<int64_t>::max();

void Withhold(v1::WithheldCall& call, Batch& skips) {
  TidyOrigin(*call.mutable_origin()).IgnoreError();
  skips.AddSkip(call.mutable_origin(), v1::CAUSE_RESOURCE_LIMIT,
                absl::StrCat("the call takes ", call.bytes(),
                             " bytes, and the server accepts at most ", call.limit_bytes()));
}

}  // namespace

absl::StatusOr<Admitted> Admission::Admit(const Request& request) {
  v1::JudgeRequest& message = *request.message;
  if (!std::exchange(is_first_, false) && message.has_hello()) return Breach("said hello twice");
  ABSL_RETURN_IF_ERROR(CheckSequences(message));

  for (const std::string& hash : message.evictions()) ABSL_RETURN_IF_ERROR(blobs_.Evict(hash));
  for (v1::Chunk& chunk : *message.mutable_chunks()) {
    ABSL_RETURN_IF_ERROR(blobs_.AddChunk(chunk));
    // The request lives as long as its calls, and gRPC's buffers should not.
    chunk.clear_data();
  }

  Admitted admitted{.calls = {.arena = request.arena}, .skips = {.arena = request.arena}};
  admitted.calls.calls.reserve(message.calls_size());
  for (v1::Call& call : *message.mutable_calls()) ABSL_RETURN_IF_ERROR(AdmitCall(call, admitted));
  for (v1::WithheldCall& call : *message.mutable_withheld_calls()) Withhold(call, admitted.skips);
  return admitted;
}

// A request's two lists may interleave. Gaps are calls that an earlier stream had answered.
absl::Status Admission::CheckSequences(const v1::JudgeRequest& request) {
  std::vector<uint64_t> sequences;
  sequences.reserve(request.calls_size() + request.withheld_calls_size());
  for (const auto& call : request.calls()) sequences.push_back(call.origin().sequence());
  for (const auto& call : request.withheld_calls()) sequences.push_back(call.origin().sequence());
  const auto middle = sequences.begin() + request.calls_size();
  if (!std::is_sorted(sequences.begin(), middle) || !std::is_sorted(middle, sequences.end())) {
    return Breach("sent calls out of order");
  }
  std::ranges::inplace_merge(sequences, middle);
  for (const uint64_t sequence : sequences) {
    if (sequence < least_sequence_) return Breach("sent call ", sequence, " twice or out of order");
    if (sequence > kMaxSequence) return Breach("numbered a call past ", kMaxSequence);
    least_sequence_ = sequence + 1;
  }
  return absl::OkStatus();
}

absl::Status Admission::AdmitCall(v1::Call& call, Admitted& admitted) {
  v1::Origin* origin = call.mutable_origin();
  absl::Status status = TidyOrigin(*origin);
  if (status.ok() && !call.unreadable().empty()) {
    admitted.skips.AddSkip(
        origin, v1::CAUSE_NOT_REPLAYABLE,
        absl::StrCat("opjudge cannot read ", call.unreadable().substr(0, kMaxNoteBytes)));
    return status;
  }
  if (status.ok()) status = ValidateCall(call, worker_memory_bytes_);
  if (status.ok()) status = blobs_.Pin(call);
  if (status.ok()) {
    if (admitted.substitute_bytes + SubstituteBytes(call) > kMaxSubstituteBytes)
      call.clear_substituted_blobs();
    admitted.substitute_bytes += SubstituteBytes(call);
    admitted.calls.calls.push_back(&call);
  } else if (absl::IsInvalidArgument(status)) {
    admitted.skips.AddSkip(origin, v1::CAUSE_INVALID_CALL, std::string(status.message()));
  } else if (absl::IsResourceExhausted(status)) {
    admitted.skips.AddSkip(origin, v1::CAUSE_RESOURCE_LIMIT, std::string(status.message()));
  } else {
    return status;
  }
  return absl::OkStatus();
}

}  // namespace opjudge
