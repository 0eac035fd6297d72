// A Python process that calls APIs on one device, under capture. It runs
// client/python/opjudge/msprobe/_offline/driver.py.
#pragma once

#include <signal.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "cli/child.h"
#include "common/channel.h"
#include "msprobe/offline/dump.h"
#include "msprobe/offline/outcome.h"

namespace opjudge::msprobe {

class Driver {
 public:
  struct Options {
    std::string agent;
    const Dump& dump;
    int device = 0;
    bool jit_compile = false;
    bool runs_backward = true;
    sigset_t signal_mask;
  };

  struct Message {
    enum class Kind : std::uint8_t {
      // The first. `text` is the type of its device.
      kReady,
      // The next API has run. Its verdicts are blank, but of the right number.
      kReplayed,
      // The calls of all APIs so far have their verdicts.
      kJudged,
      // The same, and the process will end, since its device has failed.
      kSpent,
      // `text` says why the check cannot go on.
      kError,
    };

    Kind kind;
    std::string text;
    Outcome outcome;
  };

  static absl::StatusOr<std::unique_ptr<Driver>> Start(const Options& options);
  ~Driver();

  // Only once it has judged all earlier ones.
  void Give(std::span<const DumpedApi* const> apis);
  // Never blocks.
  std::optional<Message> Receive();

  // Tells it that there is no more work.
  void Dismiss() { channel_.Shutdown(); }
  // Gives it a while to end, and then kills it. Returns its exit status.
  int AwaitExit();

  int fd() const { return channel_.fd(); }
  bool ended() const { return channel_.ended(); }

 private:
  Driver(Child child, Channel channel, bool runs_backward)
      : child_(child), channel_(std::move(channel)), runs_backward_(runs_backward) {}

  void Kill() const { child_.Signal(SIGKILL); }

  const Child child_;
  Channel channel_;
  const bool runs_backward_;
  std::string client_;  // known once it is ready
  std::optional<int> exit_status_;
};

}  // namespace opjudge::msprobe
