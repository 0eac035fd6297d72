#include "cli/offline/status.h"

#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/transport/connection.h"
#include "common/text.h"

namespace opjudge {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);

std::string Line(std::string_view label, std::string_view value) {
  return absl::StrFormat("%-20s%s\n", Printable(label) + " ", Printable(value));
}

std::string Line(const v1::Reading& reading) {
  std::string_view name = absl::StripSuffix(reading.name(), "_total");
  const bool is_time = absl::ConsumeSuffix(&name, "_time_seconds");
  return Line(absl::StrCat(absl::StrReplaceAll(name, {{"_", " "}}), " ", reading.status()),
              is_time
                  ? absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(reading.value()),
                                     absl::LocalTimeZone())
                  : FormatCount(reading.value()));
}

}  // namespace

absl::StatusOr<v1::GetStatusResponse> AskStatus(const Connection& connection) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kTimeout));
  v1::GetStatusResponse status;
  const absl::Status asked = FromGrpc(connection.stub().GetStatus(&context, {}, &status));
  if (!asked.ok()) return connection.Explain(asked);
  return status;
}

absl::Status ShowStatus(const Source& source, std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::Remote(source.server, source.tls));
  ABSL_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, AskStatus(connection));

  out << Line("version", status.version())
      << Line("your name",
              absl::StrCat(status.client_name(), status.reader() ? " (a reader)" : ""));
  for (const v1::Reading& reading : status.readings()) out << Line(reading);
  for (const v1::OpenedRun& run : status.open_runs()) {
    out << Line("open run",
                absl::StrCat(run.owner(), "/", run.name(), ", streams: ", run.streams()));
  }
  if (status.store_failure().empty()) return absl::OkStatus();
  return connection.Explain(absl::FailedPreconditionError(status.store_failure()));
}

}  // namespace opjudge
