// Where verdicts are kept.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "server/sink/archive.h"

namespace opjudge {

// Someone who asks for runs. To them, a run that they may not see does not exist.
struct Viewer {
  bool Sees(std::string_view owner) const { return sees_all || owner == name; }

  std::string name;
  bool sees_all = false;
};

// The one answer for a run that does not exist and for one that may not be seen.
inline absl::Status NoSuchRun(std::string_view name) {
  return absl::NotFoundError(name.empty() ? "the database has no runs; make one with `opjudge run`"
                                          : absl::StrCat("the database has no run '", name,
                                                         "'; `opjudge runs` lists its runs"));
}

// Safe to call from many threads. A slow reader holds no writer up.
class Sink : public Archive {
 public:
  // Stands for a client within one sink, and never for another.
  using ClientKey = int64_t;

  struct Entry {
    ClientKey client;
    v1::Verdict* verdict;
    // Set by `Append`.
    bool is_new = false;
  };

  struct Activity {
    Run run;
    absl::Time updated;
  };

  // What is kept of a run's evidence, as seen from one failure.
  struct EvidenceStock {
    uint64_t run_bytes = 0;
    int64_t of_finding = 0;
    // Those of them that come no later.
    int64_t earlier = 0;
    bool has_call = false;
  };

  struct Exhibit {
    const v1::Evidence& evidence;
    std::string_view data;
  };

  // Creates the run. If its owner has one of that name, leaves it as it is and returns it.
  virtual absl::StatusOr<Run> OpenRun(const Run& run) = 0;

  // Adds the client to the run, or finds it there. NotFound if there is no such run, and
  // AlreadyExists if the client is in another run of that owner.
  virtual absl::StatusOr<ClientKey> OpenClient(const Run& run, const Client& client) = 0;

  // Stores all or none. OK means that they will survive a crash. A call that already has a verdict
  // keeps it, and its entry is changed to that one. NotFound if a client's run was deleted.
  virtual absl::Status Append(std::span<Entry> entries) = 0;

  virtual absl::Status CloseClient(ClientKey client, const v1::Account& account) = 0;

  virtual absl::StatusOr<EvidenceStock> CountEvidence(ClientKey client,
                                                      const v1::Verdict& failure) = 0;
  // Returns whether the call's evidence is there now, which it is not if the run's would take more.
  virtual absl::StatusOr<bool> KeepEvidence(ClientKey client, const v1::Verdict& failure,
                                            const Exhibit& exhibit, uint64_t max_run_bytes) = 0;

  // Writes something that changes nothing.
  virtual absl::Status CheckWritable() = 0;

  // As in Archive. The viewer's own run of that name comes first.
  virtual absl::StatusOr<Run> FindRunFor(const Viewer& viewer, std::string_view name) = 0;
  virtual absl::StatusOr<std::vector<RunTotals>> ListRunsFor(const Viewer& viewer) = 0;
  virtual absl::Status ReadEvidenceFor(const Viewer& viewer, std::string_view call,
                                       v1::Evidence& evidence, OnPiece on_piece) = 0;

  absl::StatusOr<Run> FindRun(std::string_view name) final {
    return FindRunFor({.sees_all = true}, name);
  }
  absl::StatusOr<std::vector<RunTotals>> ListRuns() final {
    return ListRunsFor({.sees_all = true});
  }
  absl::Status ReadEvidence(std::string_view call, v1::Evidence& evidence, OnPiece on_piece) final {
    return ReadEvidenceFor({.sees_all = true}, call, evidence, on_piece);
  }

  // When each run was last opened or written, the longest ago first.
  virtual absl::StatusOr<std::vector<Activity>> ListActivity() = 0;
  // The run goes at once and as a whole, unless it was opened or written since it was listed.
  // Returns whether it went.
  virtual absl::StatusOr<bool> DeleteRun(const Activity& listed) = 0;
  // Frees the room of all deleted runs, also of those that a crash has left half freed.
  virtual absl::Status FreeDeletedRuns() = 0;
  // What the stored runs take. It may include deleted ones until they are freed.
  virtual absl::StatusOr<uint64_t> UsedBytes() = 0;
};

}  // namespace opjudge
