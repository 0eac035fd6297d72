#include "client/transport/attendance.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/transport/recording/spool.h"
#include "client/transport/retries.h"
#include "common/random_id.h"

namespace opjudge {
namespace {

constexpr std::string_view kIdPrefix = "ffffffffffffffff";
// Every call has its verdict by then, so the job is not kept waiting for long.
constexpr absl::Duration kClosingPatience = absl::Seconds(5);

}  // namespace

Attendance::Attendance(AgentState& agent)
    : agent_(agent), hello_(HelloOf(agent.options(), absl::StrCat(kIdPrefix, RandomId()))) {}

bool Attendance::IsItsId(std::string_view client) {
  return client.size() > kIdPrefix.size() && client.starts_with(kIdPrefix);
}

void Attendance::Announce() {
  if (!announced_ && Send(std::nullopt).status.ok()) announced_ = true;
}

absl::Status Attendance::OpenRunAgain() {
  const SessionOptions& options = agent_.options();
  v1::OpenRunRequest request;
  request.set_name(options.run);
  request.set_standard(options.standard);
  request.set_command(options.command);
  ABSL_RETURN_IF_ERROR(agent_.connection()->OpenRun(request).status());
  announced_ = false;
  return absl::OkStatus();
}

void Attendance::Note(Fate fate) {
  std::lock_guard lock(mutex_);
  worst_ = std::max(worst_.value_or(fate), fate);
}

void Attendance::End() {
  std::lock_guard lock(mutex_);
  if (worst_ == Fate::kLost || (worst_ != Fate::kKept && Close())) return;
  const SessionOptions& options = agent_.options();
  if (!worst_ || options.folder.empty()) return;
  recording::Spool spool(options.folder, SourceOf(options, hello_), agent_.quota(), 0);
  if (const absl::Status kept = spool.Finish({}, 0); !kept.ok()) {
    agent_.observer().OnNotice(absl::StrCat("the stored run stays incomplete: ", kept.message()));
    spool.RemoveFolder();
  }
}

Stream::Outcome Attendance::Send(std::optional<v1::Account> account) const {
  Stream stream(*agent_.connection(), agent_.abort());
  if (!stream.Open(hello_)) return stream.Finish();
  Backlog no_calls;
  no_calls.Close(std::move(account));
  return stream.Run(nullptr, no_calls, [](auto) { return absl::OkStatus(); });
}

bool Attendance::Close() const {
  const absl::Duration patience =
      std::min(kClosingPatience, agent_.Patience(false).value_or(kClosingPatience));
  Retries retries(*agent_.connection());
  while (true) {
    const Stream::Outcome outcome = Send(v1::Account());
    if (outcome.status.ok()) return true;
    if (!retries.Pause(outcome, patience, agent_.abort()).ok()) return false;
  }
}

}  // namespace opjudge
