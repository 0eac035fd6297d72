// The dispatcher hook that captures calls. It changes nothing that the program computes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/capture/idle_threads.h"
#include "client/capture/session.h"

namespace opjudge {

struct CaptureState;

// While one lives, the calls of all threads go to its session. If several do, the newest gets them.
class Capture {
 public:
  struct Options {
    // As Selection::Parse reads it.
    std::string selection;
    // Called once, from inside some later operator call, if a call fails. May be empty.
    std::function<void()> on_failure;
  };

  // Throws std::invalid_argument for a bad selection.
  Capture(std::shared_ptr<Session> session, Options options);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

 private:
  std::shared_ptr<CaptureState> state_;
  std::optional<SleepingIdleThreads> idle_threads_;
};

// The session that gets the calls now, if any.
std::shared_ptr<Session> CurrentSession();

// To be called once a step is marked, or the rank may have changed.
void ReconsiderCapture();

// Counts a run of code whose kernels bypass the dispatcher: "graph replays".
void CountRegion(std::string_view what);

// While a device records a graph, its calls compute nothing, and our copies must stay out of it.
void SetRecordingGraph(bool recording);

// Says that this machine has an accelerator. A PrivateUse1 backend is noticed without this.
void DeclareAccelerator();

}  // namespace opjudge
