// Where verdicts are kept.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

struct Run {
  std::string name;
  std::string standard;
  std::string command;
  absl::Time started;
};

struct RunTotals {
  Run run;
  uint64_t passed = 0;
  uint64_t warned = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  // Those of the skips that leave the check incomplete.
  uint64_t interrupted = 0;
  // Every client has closed, and each call that it captured has its verdict.
  bool complete = false;
};

// One process that sends calls.
struct Client {
  std::string id;
  std::string host;
};

// Safe to call from many threads. An error's message names the cause and the cure, for the user.
class Sink {
 public:
  // Stands for a client within one sink.
  using ClientKey = int64_t;

  struct Entry {
    ClientKey client;
    const v1::Verdict* verdict;
  };

  virtual ~Sink() = default;

  // Creates the run. If one has that name, leaves it as it is and returns it.
  virtual absl::StatusOr<Run> OpenRun(const Run& run) = 0;

  // Adds the client to the run, or finds it there. NotFound if there is no such run.
  virtual absl::StatusOr<ClientKey> OpenClient(std::string_view run, const Client& client) = 0;

  // Stores all or none. OK means that they will survive a crash. A call that already has a verdict
  // keeps it.
  virtual absl::Status Append(std::span<const Entry> entries) = 0;

  virtual absl::Status CloseClient(ClientKey client, const v1::Account& account) = 0;

  // The latest run for an empty name. NotFound if there is none.
  virtual absl::StatusOr<Run> FindRun(std::string_view name) = 0;

  // Oldest first.
  virtual absl::StatusOr<std::vector<RunTotals>> ListRuns() = 0;

  // Visits each client's verdicts in the order of its calls, and then the client, whose account is
  // null if it has not closed. All comes from one snapshot. The visitors must not call the sink.
  virtual absl::Status ReadRun(
      std::string_view name, absl::FunctionRef<void(const Client&, const v1::Verdict&)> on_verdict,
      absl::FunctionRef<void(const Client&, const v1::Account*)> on_client) = 0;
};

}  // namespace opjudge
