// Has drivers replay the APIs of a dump, and a server judge their calls.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/judging.h"
#include "cli/options.h"
#include "cli/signals.h"
#include "msprobe/offline/dump.h"
#include "msprobe/offline/inbox.h"
#include "msprobe/offline/outcome.h"
#include "msprobe/offline/plan.h"

namespace opjudge::msprobe {

struct ReplayOptions {
  JudgingOptions judging;
  // The drivers take them in turn.
  std::vector<int> devices = {0};
  int drivers = 1;
  bool jit_compile = false;
  bool runs_backward = true;
};

class Replay {
 public:
  // Gets some outcomes at a time, in the order of the jobs. An error ends the replay.
  using Consumer = std::function<absl::Status(std::span<const Outcome>)>;

  // Call it before any thread has started. `command` is stored with the run.
  static absl::StatusOr<std::unique_ptr<Replay>> Start(const ReplayOptions& options,
                                                       const std::string& command);

  // Once only. An error says why some jobs have no outcome.
  absl::Status Run(const Dump& dump, std::span<const Job> jobs, const Consumer& consume);

  const Judging& judging() const { return *judging_; }

 private:
  explicit Replay(ReplayOptions options) : options_(std::move(options)) {}

  const ReplayOptions options_;
  Signals signals_{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  Inbox inbox_;
  std::unique_ptr<Judging> judging_;
};

}  // namespace opjudge::msprobe
