#include "server/report/summarize.h"

#include "absl/status/status_macros.h"

namespace opjudge {

absl::StatusOr<Summary> Summarize(
    Archive& archive, const Run& run,
    absl::FunctionRef<void(const Client&, const v1::Verdict&)> visit) {
  Summary summary(archive.source_flags());
  ABSL_RETURN_IF_ERROR(archive.ReadRun(
      run,
      [&](const Client& client, const v1::Verdict& verdict) {
        summary.AddVerdict(client.id, verdict);
        visit(client, verdict);
        return absl::OkStatus();
      },
      [&](const Client&, const v1::Account* account) {
        summary.AddClient(account);
        return absl::OkStatus();
      }));
  return summary;
}

}  // namespace opjudge
