#include "cli/doctor/doctor.h"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/doctor/probe.h"
#include "cli/findings.h"
#include "cli/messages.h"
#include "cli/offline/status.h"
#include "cli/server_link.h"
#include "cli/terminal.h"
#include "client/transport/agent.h"
#include "common/run_name.h"
#include "common/text.h"
#include "common/tls/tcp.h"
#include "common/version.h"

namespace opjudge {
namespace {

constexpr absl::Duration kNetworkTimeout = absl::Seconds(10);
constexpr absl::Duration kVerdictTimeout = absl::Minutes(2);

// What a step has found, or its cause and cure.
using Finding = absl::StatusOr<std::string>;

bool Show(std::string_view step, const Finding& finding) {
  std::string mark = finding.ok() ? "ok  " : "FAIL";
  if (WantsColour(STDOUT_FILENO)) {
    mark = absl::StrCat(finding.ok() ? "\033[32m" : "\033[31m", mark, "\033[0m");
  }
  const std::string text = OneLine(finding.ok() ? *finding : finding.status().message());
  std::cout << absl::StrFormat("%s  %-14s%s\n", mark, step, Printable(text)) << std::flush;
  return finding.ok();
}

absl::Status CheckVerdict(const v1::Verdict& verdict) {
  if (verdict.status() == v1::STATUS_PASS) return absl::OkStatus();
  const std::string& op = verdict.origin().op();
  return absl::FailedPreconditionError(
      verdict.status() == v1::STATUS_SKIP
          ? absl::StrCat(op, " was not judged: ", verdict.reason())
          : absl::StrCat(op, " is wrong on this device: ", verdict.reason(),
                         "; opjudge itself works, so go on with `opjudge run`"));
}

class Doctor {
 public:
  explicit Doctor(const DoctorOptions& options) : options_(options) {}

  bool Examine() {
    return Show("PyTorch", PyTorch()) && Show("opjudge", Package()) && Show("device", Device()) &&
           (options_.delivery.server.empty() ? Show("server", Embed()) : Connect()) &&
           Show("round trip", RoundTrip());
  }

 private:
  bool Connect() {
    return Show("name", Name()) && Show("port", Port()) && Show("certificates", Certificates()) &&
           Show("versions", Versions());
  }

  Finding PyTorch() {
    ABSL_ASSIGN_OR_RETURN(probe_, Probe::Start(options_.python, options_.device));
    return probe_->Ask("pytorch", "install PyTorch, or give --python the training's Python");
  }

  Finding Package() {
    ABSL_ASSIGN_OR_RETURN(const std::string folder,
                          probe_->Ask("package", "install opjudge anew for this PyTorch"));
    return absl::StrCat(kVersion, ", in ", folder);
  }

  Finding Device() {
    return probe_->Ask("device", "check --device, the driver and PyTorch's package for the device");
  }

  Finding Embed() {
    DeliveryOptions delivery = options_.delivery;
    delivery.workers = 1;
    ABSL_ASSIGN_OR_RETURN(link_, ServerLink::Open(delivery));
    return "embedded, as no other is named";
  }

  Finding Name() {
    ABSL_ASSIGN_OR_RETURN(endpoint_, ParseEndpoint(options_.delivery.server));
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> addresses,
                          LookUp(endpoint_, absl::Now() + kNetworkTimeout));
    return absl::StrCat(endpoint_.host, " is ", absl::StrJoin(addresses, ", "));
  }

  Finding Port() const {
    ABSL_RETURN_IF_ERROR(ConnectTcp(endpoint_, absl::Now() + kNetworkTimeout).status());
    return absl::StrCat(endpoint_.address, " accepts a connection");
  }

  Finding Certificates() {
    ABSL_ASSIGN_OR_RETURN(link_, ServerLink::Open(options_.delivery));
    server_ = AskStatus(link_->connection());
    // That answer comes only after the handshake.
    if (absl::IsUnimplemented(server_.status())) return "each side accepts the other's";
    ABSL_RETURN_IF_ERROR(server_.status());
    return absl::StrCat("each side accepts the other's, and yours names '", server_->client_name(),
                        "'");
  }

  Finding Versions() const {
    if (!server_.ok()) {
      return absl::UnimplementedError(
          absl::StrCat(endpoint_.address, " does not know the requests of opjudge ", kVersion,
                       "; check --server, or upgrade that server"));
    }
    return absl::StrCat(kVersion, " here, ", server_->version(), " on the server");
  }

  Finding RoundTrip() {
    std::mutex mutex;  // guards `judged`
    absl::Status judged;
    const auto listen = [&](std::string_view /*client*/, auto verdicts) {
      const std::lock_guard lock(mutex);
      for (const v1::Verdict* verdict : verdicts) judged.Update(CheckVerdict(*verdict));
    };
    ABSL_ASSIGN_OR_RETURN(const auto findings, Findings::Create(options_.delivery, listen));
    SessionOptions session{.command = "opjudge doctor", .patience = kNetworkTimeout};
    ABSL_ASSIGN_OR_RETURN(
        session.run, link_->OpenRun(std::string(kDoctorRun), session.standard, session.command));
    ABSL_RETURN_IF_ERROR(Capture(session, *findings));
    ABSL_RETURN_IF_ERROR(findings->error());
    ABSL_RETURN_IF_ERROR(judged);
    if (const std::vector<std::string> gaps = findings->summary().Gaps(); !gaps.empty()) {
      return absl::DataLossError(absl::StrCat(gaps.front(), "; choose a --device that computes"));
    }
    return "a matrix product was captured, judged and stored";
  }

  absl::Status Capture(const SessionOptions& session, Findings& findings) {
    Agent agent(session, link_->connection(), findings);
    ABSL_RETURN_IF_ERROR(probe_
                             ->Ask(absl::StrCat("round_trip ", agent.name()),
                                   "install opjudge anew for this PyTorch")
                             .status());
    probe_->Finish();
    agent.EndIntake();
    if (agent.AwaitDrained(kVerdictTimeout)) return absl::OkStatus();
    return absl::DeadlineExceededError(
        absl::StrCat("no verdict came in ", absl::FormatDuration(kVerdictTimeout),
                     "; look at the server's log, and at its queue with `opjudge status`"));
  }

  const DoctorOptions& options_;
  // Each is set by a step, for those after it.
  std::unique_ptr<Probe> probe_;
  Endpoint endpoint_;
  std::unique_ptr<ServerLink> link_;
  absl::StatusOr<v1::GetStatusResponse> server_;
};

}  // namespace

int Examine(const DoctorOptions& options) {
  // If our parent ignores it, no child would leave an exit status.
  std::signal(SIGCHLD, SIG_DFL);
  return Doctor(options).Examine() ? 0 : kExitMisusedOrIncomplete;
}

}  // namespace opjudge
