#include "cli/findings.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/terminal.h"
#include "common/write_all.h"
#include "server/report/json.h"

namespace opjudge {
namespace {

absl::Status CannotWrite(std::string_view path) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot write ", path, ": ", std::strerror(errno),
                   "; give --json a file in a writable folder with room to spare"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Findings>> Findings::Create(const DeliveryOptions& options,
                                                           Listener listener) {
  std::unique_ptr<Findings> findings(
      new Findings(options.json, FlagsOf({options.database, options.server, options.tls})));
  findings->listener_ = std::move(listener);
  if (!options.json.empty()) {
    const int file = open(options.json.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) return CannotWrite(options.json);
    findings->json_ = std::make_shared<FileDescriptor>(file);
  }
  return findings;
}

std::unique_ptr<Findings> Findings::NewSibling() const {
  std::unique_ptr<Findings> sibling(new Findings(json_path_, source_flags_));
  sibling->json_ = json_;
  return sibling;
}

absl::Status Findings::OnVerdicts(std::string_view client,
                                  std::span<const v1::Verdict* const> verdicts) {
  if (listener_) listener_(client, verdicts);
  std::string lines;
  if (json_ != nullptr) {
    for (const v1::Verdict* verdict : verdicts) AppendJsonLine(client, *verdict, lines);
  }
  std::lock_guard lock(mutex_);
  for (const v1::Verdict* verdict : verdicts) summary_.AddVerdict(client, *verdict);
  std::string_view rest = lines;
  return rest.empty() || WriteAll(json_->get(), rest) ? absl::OkStatus() : CannotWrite(json_path_);
}

void Findings::OnEnd(const v1::Account& account, const absl::Status& status) {
  std::lock_guard lock(mutex_);
  summary_.AddClient(&account);
  error_.Update(status);
}

void Findings::OnNotice(std::string_view line) { Say(line); }

void Findings::OnRecorded(uint64_t calls) {
  std::lock_guard lock(mutex_);
  summary_.AddRecorded(calls);
}

void Findings::OnUnfinished(const absl::Status& status) {
  std::lock_guard lock(mutex_);
  summary_.AddClient(nullptr);
  error_.Update(status);
}

void Findings::OnJudgedEarlier(uint64_t calls) {
  std::lock_guard lock(mutex_);
  summary_.AddJudgedEarlier(calls);
}

int Findings::Conclude(std::string_view run) const {
  std::fputs(RenderText(summary_, run, WantsColour(STDERR_FILENO)).c_str(), stderr);
  if (!error_.ok()) Say(error_.message());
  if (summary_.failed() > 0) return kExitCallFailed;
  return summary_.complete() && error_.ok() ? 0 : kExitMisusedOrIncomplete;
}

std::string Findings::Progress() const {
  std::lock_guard lock(mutex_);
  if (summary_.judged() + summary_.skipped() == 0) return "";
  const std::string warned =
      summary_.warned() > 0 ? absl::StrCat(summary_.warned(), " warned, ") : "";
  return absl::StrCat(summary_.passed(), " passed, ", warned, summary_.failed(), " failed, ",
                      summary_.skipped(), " skipped");
}

bool Findings::any_failed() const {
  std::lock_guard lock(mutex_);
  return summary_.failed() > 0;
}

}  // namespace opjudge
