#include "msprobe/offline/schedule.h"

#include <algorithm>
#include <string>
#include <utility>

namespace opjudge::msprobe {
namespace {

// A driver waits for the verdicts at the end of each batch.
constexpr size_t kLargestBatch = 256;
// Batches shrink towards the end, so that the drivers finish together.
constexpr size_t kBatchesForEachDriver = 4;
constexpr size_t kMaxWaitingOutcomes = 16384;

}  // namespace

Schedule::Schedule(std::span<const Job> jobs)
    : jobs_(jobs),
      unassigned_(std::ranges::count_if(jobs, [](const Job& job) { return job.skip.empty(); })) {}

std::vector<size_t> Schedule::Take(size_t drivers) {
  const size_t share = drivers > 1 ? unassigned_ / (kBatchesForEachDriver * drivers) : unassigned_;
  const size_t size = std::clamp<size_t>(share, 1, kLargestBatch);
  std::vector<size_t> batch;
  while (batch.size() < size && !given_back_.empty()) {
    batch.push_back(given_back_.extract(given_back_.begin()).value());
  }
  const size_t end = outcomes_.size() < kMaxWaitingOutcomes ? jobs_.size() : 0;
  for (; batch.size() < size && first_untaken_ < end; ++first_untaken_) {
    if (jobs_[first_untaken_].skip.empty()) batch.push_back(first_untaken_);
  }
  unassigned_ -= batch.size();
  return batch;
}

void Schedule::GiveBack(size_t job) {
  given_back_.insert(job);
  ++unassigned_;
}

void Schedule::Finish(size_t job, Outcome outcome) {
  outcome.name = jobs_[job].api->name;
  if (jobs_[job].api->backward.state == DumpEntry::State::kBroken) {
    outcome.backward = {std::string(kBrokenEntry), true};
  }
  outcomes_.emplace(job, std::move(outcome));
}

std::optional<Outcome> Schedule::Next() {
  if (is_over()) return std::nullopt;
  if (const Job& job = jobs_[first_open_]; !job.skip.empty()) {
    ++first_open_;
    return Outcome{.name = job.api->name, .forward = {std::string(job.skip), job.incomplete}};
  }
  auto node = outcomes_.extract(first_open_);
  if (node.empty()) return std::nullopt;
  ++first_open_;
  return std::move(node.mapped());
}

std::vector<Outcome> Schedule::TakeRest() {
  std::vector<Outcome> rest;
  for (auto& [job, outcome] : std::exchange(outcomes_, {})) rest.push_back(std::move(outcome));
  return rest;
}

}  // namespace opjudge::msprobe
