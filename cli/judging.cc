#include "cli/judging.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "cli/shell.h"
#include "client/transport/recording/segment_writer.h"
#include "common/random_id.h"
#include "common/run_name.h"
#include "common/standard.h"

namespace opjudge {
namespace {

using std::filesystem::absolute;

// /tmp comes last, since it is often memory, and emptied at boot.
std::filesystem::path DefaultSpillPlace() {
  const char* chosen = std::getenv("TMPDIR");
  for (const char* place : {chosen, "/var/tmp"}) {
    if (place != nullptr && access(place, W_OK | X_OK) == 0) return place;
  }
  return "/tmp";
}

// A pipe or a descriptor will be gone by the time of another command.
bool IsLastingFile(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::string folder = absolute(file).lexically_normal().parent_path();
  return std::filesystem::is_regular_file(file, ignored) && folder != "/dev" &&
         folder != "/dev/fd" && !folder.starts_with("/proc/");
}

// It works from any folder.
std::string SubmitCommand(const std::filesystem::path& folder, const DeliveryOptions& delivery) {
  std::vector<std::string> words = {"opjudge", "submit", folder};
  if (!delivery.server.empty()) {
    words.insert(words.end(),
                 {"--server", delivery.server, "--tls", absolute(delivery.tls.folder)});
    if (const std::string& file = delivery.tls.passphrase_file;
        !file.empty() && IsLastingFile(file)) {
      words.insert(words.end(), {"--passphrase-file", absolute(file)});
    }
  }
  return ShellCommand(words);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Judging>> Judging::Start(const JudgingOptions& options,
                                                        const std::string& command,
                                                        const Findings::Listener& listener) {
  std::unique_ptr<Judging> judging(new Judging);
  judging->session_ = {.run = options.delivery.run_id,
                       .standard = options.standard,
                       .command = command,
                       .max_stall = options.max_stall,
                       .max_spill_bytes = options.max_spill_bytes};
  ABSL_RETURN_IF_ERROR(options.record.empty() ? judging->StartDelivering(options, listener)
                                              : judging->StartRecording(options));
  return judging;
}

void Judging::AdviseOnRecording() const {
  // A spill that was delivered has left an empty folder, or none.
  const bool kept =
      link_ ? rmdir(session_.folder.c_str()) != 0 && access(session_.folder.c_str(), F_OK) == 0
            : findings_->summary().recorded() > 0;
  if (kept) Say(session_.submit_advice);
}

absl::Status Judging::StartRecording(const JudgingOptions& options) {
  // No server will object before the job has run.
  if (!FindStandard(session_.standard)) {
    return absl::InvalidArgumentError(NoSuchStandard(session_.standard));
  }
  ABSL_RETURN_IF_ERROR(CheckRunName(session_.run));
  if (session_.run.empty()) session_.run = MakeUpRunName(absl::Now());
  session_.folder = absolute(options.record);
  session_.submit_advice = absl::StrCat("to judge the recording, run: ",
                                        SubmitCommand(session_.folder, options.delivery));
  ABSL_RETURN_IF_ERROR(recording::MakeFolder(session_.folder));
  ABSL_ASSIGN_OR_RETURN(findings_, Findings::Create(options.delivery));
  agent_.emplace(session_, *findings_);
  return absl::OkStatus();
}

absl::Status Judging::StartDelivering(const JudgingOptions& options,
                                      const Findings::Listener& listener) {
  ABSL_ASSIGN_OR_RETURN(link_, ServerLink::Open(options.delivery));
  if (!link_->connection().embedded()) {
    const auto place = options.spill.empty() ? DefaultSpillPlace().native() : options.spill;
    session_.folder = absolute(place) / absl::StrCat(kSpillPrefix, RandomId());
    if (!options.spill.empty()) {
      ABSL_RETURN_IF_ERROR(recording::MakeFolder(options.spill));
      // Only an attempt tells whether a file system takes new files.
      ABSL_RETURN_IF_ERROR(recording::MakeFolder(session_.folder));
      rmdir(session_.folder.c_str());
    }
    session_.submit_advice =
        absl::StrCat("what is undelivered stays as a recording; to judge it, run: ",
                     SubmitCommand(session_.folder, options.delivery));
  }
  ABSL_ASSIGN_OR_RETURN(findings_, Findings::Create(options.delivery, listener));
  ABSL_ASSIGN_OR_RETURN(session_.run,
                        link_->OpenRun(session_.run, session_.standard, session_.command));
  agent_.emplace(session_, link_->connection(), *findings_);
  return absl::OkStatus();
}

}  // namespace opjudge
