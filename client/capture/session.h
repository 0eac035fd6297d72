// The state of one check in the user's process: `opjudge run`'s, or a `Judge`'s.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "client/capture/counter.h"
#include "client/capture/courier.h"
#include "client/capture/draws.h"
#include "client/capture/filter.h"
#include "client/capture/outbox.h"
#include "client/capture/signature.h"
#include "client/capture/site.h"
#include "client/capture/step_counter.h"

namespace opjudge {

// One process's way to the agent.
struct Line {
  explicit Line(const std::string& agent) : outbox(agent) {}

  Outbox outbox;
  SignatureCounter taken;
  DrawHistory draws;
  Counter without_overflow{opjudge_v1_TALLY_KIND_NO_OVERFLOW, "--overflow-only"};
  Courier courier;
};

// Safe to call from many threads.
class Session {
 public:
  // `locator` may be null, and otherwise lives as long as the process.
  Session(std::string agent, Locator* locator) : agent_(std::move(agent)), locator_(locator) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Connects on first use, and again in a forked child, which is a client of its own. The line
  // lives as long as the session. Throws std::system_error, and after that always the same.
  Line& line();
  // Null if this process has not connected.
  Line* line_if_connected();

  // Returns once every call so far has its verdict, and runs `meanwhile` ten times a second. Throws
  // std::runtime_error if one never will.
  void AwaitVerdicts(const std::function<void()>& meanwhile);
  // Sends what is still on its way from a device.
  void Drain();
  // Drains, and notes that the process has not crashed.
  void End();

  // The same filter for the same text, so that a sample spans several captures. Throws what
  // Selection::Parse does.
  Filter& FilterFor(const std::string& selection);

  Locator* locator() const { return locator_; }
  StepCounter& steps() { return steps_; }

 private:
  void RethrowFailureToConnect();
  void ForgetInheritedLine();

  const std::string agent_;
  Locator* const locator_;
  StepCounter steps_;
  std::map<std::string, Filter> filters_;
  std::unique_ptr<Line> line_;
  std::exception_ptr failure_;
  uint64_t line_generation_ = 0;
};

// This process's rank in its job. It starts as the variable RANK says, or as 0.
uint32_t Rank();
void SetRank(uint32_t rank);

}  // namespace opjudge
