#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "msprobe/offline/outcome.h"
#include "msprobe/offline/plan.h"

namespace opjudge::msprobe {

// Hands out jobs by their numbers, and puts their outcomes back in order.
class Schedule {
 public:
  explicit Schedule(std::span<const Job> jobs);

  // Of the jobs that need a driver, those that none has.
  size_t unassigned() const { return unassigned_; }
  size_t finished() const { return first_open_ + outcomes_.size(); }
  bool is_over() const { return first_open_ == jobs_.size(); }

  // None while too many outcomes wait for an earlier one.
  std::vector<size_t> Take(size_t drivers);
  void GiveBack(size_t job);
  void Finish(size_t job, Outcome outcome);

  // The next outcome in the order of the jobs, if it is there.
  std::optional<Outcome> Next();
  // For a check that is cut short: those that wait for an earlier one.
  std::vector<Outcome> TakeRest();

 private:
  const std::span<const Job> jobs_;
  size_t unassigned_;
  size_t first_untaken_ = 0;
  size_t first_open_ = 0;
  std::set<size_t> given_back_;
  std::map<size_t, Outcome> outcomes_;
};

}  // namespace opjudge::msprobe
