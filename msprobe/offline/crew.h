#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "msprobe/offline/driver.h"
#include "msprobe/offline/inbox.h"
#include "msprobe/offline/schedule.h"

namespace opjudge::msprobe {

// Keeps drivers at work on a schedule, and replaces one that crashes. Its end kills them.
class Crew {
 public:
  // The drivers take `devices` in turn. All references must outlive it.
  Crew(Driver::Options options, std::span<const int> devices, size_t size,
       std::span<const Job> jobs, Schedule& schedule, Inbox& inbox);

  // Deals out jobs, and takes in what the drivers say within that time.
  absl::Status Work(absl::Duration timeout);
  // Once the schedule is over.
  void Dismiss();

 private:
  struct Seat {
    std::unique_ptr<Driver> driver;
    bool is_ready = false;
    // The jobs that it has, oldest first, and the outcomes of those that have run.
    std::deque<size_t> jobs;
    std::vector<Outcome> unjudged;
  };

  absl::Status Staff(Seat& seat, int device);
  void Deal(Seat& seat);
  absl::Status Listen(Seat& seat);
  void LearnDevice(std::string_view type);
  absl::Status Settle(Seat& seat);
  absl::Status Mourn(Seat& seat);
  void Vacate(Seat& seat);

  const Driver::Options options_;
  const std::span<const int> devices_;
  const size_t size_;
  const std::span<const Job> jobs_;
  Schedule& schedule_;
  Inbox& inbox_;
  // A single one until its driver has found the device.
  std::deque<Seat> seats_ = std::deque<Seat>(1);
  bool knows_device_ = false;
};

}  // namespace opjudge::msprobe
