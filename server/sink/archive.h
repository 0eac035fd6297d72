// Stored runs, for reading: those of a database, or those that a server shows to its client.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/evidence.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"
#include "server/sink/counts.h"

namespace opjudge {

// Its owner and its name identify it.
struct Run {
  // The name in the certificate that made it. Empty if an embedded server judged it.
  std::string owner;
  std::string name;
  std::string standard;
  std::string command;
  absl::Time started;
};

struct RunTotals : Counts {
  Run run;
  // As Census has it.
  bool complete = false;
};

// One process that sends calls.
struct Client {
  std::string id;
  std::string host;
};

// An error's message names the cause and the cure, for the user.
class Archive {
 public:
  using OnVerdict = absl::FunctionRef<absl::Status(const Client&, const v1::Verdict&)>;
  // The account is null if the client has not closed.
  using OnClient = absl::FunctionRef<absl::Status(const Client&, const v1::Account*)>;
  using OnPiece = absl::FunctionRef<absl::Status(std::string_view)>;

  virtual ~Archive() = default;

  // By NAME, or by OWNER/NAME where owners share a name; if it is empty, the latest run, with
  // `opjudge doctor`'s as the last resort. NotFound if there is none.
  virtual absl::StatusOr<Run> FindRun(std::string_view name) = 0;

  // Oldest first.
  virtual absl::StatusOr<std::vector<RunTotals>> ListRuns() = 0;

  // Visits each client's verdicts in the order of its calls, and then the client. Of a run that is
  // still going, that is at least what was stored at the start. A visitor's error ends it.
  virtual absl::Status ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) = 0;

  // Fills `evidence` for the call of this id, and then visits its data. NotFound if it was not
  // kept.
  virtual absl::Status ReadEvidence(std::string_view call, v1::Evidence& evidence,
                                    OnPiece on_piece) = 0;

  // The flags that lead a command here, each after a space.
  const std::string& source_flags() const { return source_flags_; }
  void set_source_flags(std::string flags) { source_flags_ = std::move(flags); }

 private:
  std::string source_flags_;
};

}  // namespace opjudge
