// The state of one check in the user's process: `opjudge run`'s, or a `Judge`'s.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "client/capture/outbox.h"
#include "client/capture/site.h"
#include "client/capture/step_counter.h"

namespace opjudge {

// Safe to call from many threads.
class Session {
 public:
  // `locator` may be null, and otherwise lives as long as the process.
  Session(std::string agent, Locator* locator) : agent_(std::move(agent)), locator_(locator) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Connects on first use, and again in a forked child, which is a client of its own. Throws
  // std::system_error.
  std::shared_ptr<Outbox> outbox();
  // Null if this process has not connected.
  std::shared_ptr<Outbox> outbox_if_connected();

  Locator* locator() const { return locator_; }
  StepCounter& steps() { return steps_; }

 private:
  void ForgetInheritedOutbox();

  const std::string agent_;
  Locator* const locator_;
  StepCounter steps_;
  std::shared_ptr<Outbox> outbox_;
  uint64_t outbox_generation_ = 0;
};

// This process's rank in its job. It starts as the variable RANK says, or as 0.
uint32_t Rank();
void SetRank(uint32_t rank);

}  // namespace opjudge
