#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "msprobe/offline/outcome.h"

namespace opjudge::msprobe {

// Keeps each driver's verdicts until its APIs claim them. Safe to call from many threads.
class Inbox {
 public:
  void Add(std::string_view client, std::span<const v1::Verdict* const> verdicts) {
    const std::lock_guard lock(mutex_);
    std::deque<v1::Verdict>& waiting = waiting_[client];
    for (const v1::Verdict* verdict : verdicts) waiting.push_back(*verdict);
  }

  // Puts the client's oldest verdicts in place of the blank ones. False if there are too few.
  bool Fill(Outcome& outcome) {
    const std::lock_guard lock(mutex_);
    std::deque<v1::Verdict>& waiting = waiting_[outcome.client];
    for (Direction* direction : {&outcome.forward, &outcome.backward}) {
      for (v1::Verdict& verdict : direction->verdicts) {
        if (waiting.empty()) return false;
        verdict = std::move(waiting.front());
        waiting.pop_front();
      }
    }
    return true;
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::deque<v1::Verdict>> waiting_;
};

}  // namespace opjudge::msprobe
