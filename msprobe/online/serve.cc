#include "msprobe/online/serve.h"

#include <unistd.h>

#include <algorithm>
#include <stop_token>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "cli/submitter.h"
#include "client/transport/recording/reader.h"
#include "common/standard.h"
#include "msprobe/config/section.h"
#include "msprobe/csv/output_folder.h"
#include "msprobe/online/certificates.h"
#include "msprobe/online/results.h"

namespace opjudge::msprobe {
namespace {

namespace fs = std::filesystem;

// A dump.json that only points to a recording is far smaller.
constexpr uintmax_t kMaxPointerBytes = 4096;
constexpr char kPointerKey[] = "opjudge_recording";
constexpr char kJudgedFolder[] = "judged";

std::optional<fs::path> FollowPointer(const fs::path& file) {
  if (std::error_code error; fs::file_size(file, error) > kMaxPointerBytes) return std::nullopt;
  try {
    const rapidjson::Document pointer = ReadObject(file);
    std::vector<std::string> notes;
    const std::string name = Section(pointer, "", notes).Text(kPointerKey);
    if (name.empty()) return std::nullopt;
    return file.parent_path() / fs::path(name).filename();
  } catch (const BadConfig&) {
    return std::nullopt;
  }
}

int Listen(const CapturedCheck& check, const std::string& database, Results& results) {
  const Rendezvous& rendezvous = check.config.rendezvous;
  return Serve({.listen = rendezvous.Address(),
                .tls = {rendezvous.tls_path, check.passphrase_file},
                .database = database,
                .wrap_sink = results.Wrapper(),
                .finished = [&] { return results.Finished(); }});
}

// The next server would take them for its own job's, and end before that has begun.
void SetAside(const std::vector<fs::path>& recordings, const fs::path& shared) {
  if (recordings.empty()) return;
  const fs::path judged = shared / kJudgedFolder;
  std::error_code error;
  fs::create_directory(judged, error);
  for (const fs::path& recording : recordings) {
    if (!error) fs::rename(recording, judged / recording.filename(), error);
  }
  Say(error ? absl::StrCat("cannot move the recordings to ", judged.native(), ": ", error.message(),
                           "; empty nfs_path before the next check")
            : absl::StrCat("the recordings are now in ", judged.native(),
                           "; delete it when you no longer need them"));
}

int Submit(const CapturedCheck& check, const std::string& database, Results& results) {
  const bool follows = check.recording.empty();
  const fs::path folder = follows ? fs::path(check.config.rendezvous.nfs_path) : check.recording;
  Signals signals({SIGINT, SIGTERM});
  const auto link = ServerLink::Open({.database = database}, results.Wrapper());
  if (!link.ok()) return Fail(link.status());
  const auto findings = Findings::Create({});
  if (!findings.ok()) return Fail(findings.status());
  std::stop_source stop;
  const std::jthread listener = signals.OnEach([&] { stop.request_stop(); });
  if (follows) Say("following " + folder.native());
  Submitter submitter({.folder = folder,
                       .run_id = kRunName,
                       .watch = follows,
                       .finished = [&] { return results.Finished(); },
                       .summarises = false},
                      **link, **findings, stop.get_token());
  const int status = submitter.Submit();
  if (follows) SetAside(submitter.delivered(), folder);
  return status;
}

}  // namespace

std::optional<fs::path> FindRecording(const fs::path& api_info) {
  if (std::error_code ignored; !fs::is_directory(api_info, ignored)) return FollowPointer(api_info);
  if (std::optional<fs::path> named = FollowPointer(api_info / "dump.json")) return named;
  const auto clients = recording::ListClients(api_info);
  const auto has_segments = [](const fs::path& client) {
    return !absl::IsNotFound(recording::ReadSource(client).status());
  };
  if (clients.ok() && std::ranges::any_of(*clients, has_segments)) return api_info;
  return std::nullopt;
}

int CheckCapturedCalls(const CapturedCheck& check) {
  if (!FindStandard(check.standard)) {
    return Fail(absl::InvalidArgumentError(NoSuchStandard(check.standard)));
  }
  const bool listens = check.recording.empty() && check.config.rendezvous.nfs_path.empty();
  if (listens) {
    const absl::Status sound = CheckCertificates(check.config.rendezvous, TlsRole::kServer);
    if (!sound.ok()) return Fail(sound);
  }
  if (const absl::Status made = MakeOutputFolder(check.out_path); !made.ok()) return Fail(made);
  const absl::Time started = absl::Now();
  const std::string database =
      check.out_path / absl::StrCat("opjudge_", TimeStamp(started), "_", getpid(), ".db");
  auto findings = Findings::Create({.database = database});
  if (!findings.ok()) return Fail(findings.status());
  const bool is_dump =
      !check.recording.empty() && FollowPointer(check.recording.parent_path() / "dump.json");
  Results results(check.config, check.standard, {check.out_path, started, !is_dump},
                  *std::move(findings));

  const int delivery =
      listens ? Listen(check, database, results) : Submit(check, database, results);
  if (!results.any_client()) {
    std::error_code ignored;
    fs::remove(database, ignored);
    if (delivery == 0) Say("no call has come, so nothing was checked; see the training's output");
    return kExitMisusedOrIncomplete;
  }
  const int verdict = results.Conclude();
  return verdict != 0 ? verdict : delivery;
}

}  // namespace opjudge::msprobe
