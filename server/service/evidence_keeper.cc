#include "server/service/evidence_keeper.h"

#include <algorithm>
#include <iterator>

#include "server/service/telemetry.h"
#include "server/sink/evidence.h"

namespace opjudge {
namespace {

constexpr int kCallsOfFinding = 3;
// Verdicts come in any order, so earlier calls may follow those that were kept.
constexpr int kMaxCallsOfFinding = 12;
constexpr uint64_t kMaxCallBytes = uint64_t{1} << 30;
constexpr size_t kMaxFindings = 2048;

}  // namespace

uint64_t EvidenceKeeper::RoomFor(const v1::Call& call, v1::Verdict& verdict) {
  // The evidence is seldom smaller than the call.
  uint64_t call_bytes = 0;
  for (const v1::Blob& blob : call.blobs()) call_bytes += blob.size();
  if (max_run_bytes_ == 0 || call_bytes > 2 * kMaxCallBytes || !TakeTry(verdict)) return 0;
  const absl::StatusOr<Sink::EvidenceStock> stock = sink_.CountEvidence(client_, verdict);
  if (!stock.ok()) return 0;
  verdict.set_reproducible(stock->has_call);
  if (stock->has_call || stock->earlier >= kCallsOfFinding ||
      stock->of_finding >= kMaxCallsOfFinding) {
    return 0;
  }
  // Half of the room is saved for findings that have nothing yet.
  const uint64_t limit = stock->of_finding == 0 ? max_run_bytes_ : max_run_bytes_ / 2;
  return std::min(limit - std::min(limit, stock->run_bytes), kMaxCallBytes);
}

void EvidenceKeeper::Keep(const Sink::Exhibit& exhibit, v1::Verdict& verdict) {
  const absl::StatusOr<bool> kept = sink_.KeepEvidence(client_, verdict, exhibit, max_run_bytes_);
  if (!kept.ok()) Log("evidence-failed", {{"error", kept.status().message()}});
  verdict.set_reproducible(kept.value_or(false));
}

bool EvidenceKeeper::TakeTry(const v1::Verdict& verdict) {
  const std::string finding = FindingOf(verdict);
  std::lock_guard lock(mutex_);
  if (tried_.size() >= kMaxFindings && !tried_.contains(finding)) return false;
  std::set<uint64_t>& earliest = tried_[finding];
  earliest.insert(verdict.origin().sequence());
  if (earliest.size() > kCallsOfFinding) earliest.erase(std::prev(earliest.end()));
  return earliest.contains(verdict.origin().sequence());
}

}  // namespace opjudge
