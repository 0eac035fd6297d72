#include "msprobe/offline/crew.h"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/messages.h"

namespace opjudge::msprobe {
namespace {

constexpr int kSignalledStatus = 128;

std::string DescribeExit(int status) {
  const char* signal =
      status > kSignalledStatus ? sigabbrev_np(status - kSignalledStatus) : nullptr;
  return signal != nullptr ? absl::StrCat("SIG", signal) : absl::StrCat("exit status ", status);
}

}  // namespace

Crew::Crew(Driver::Options options, std::span<const int> devices, size_t size,
           std::span<const Job> jobs, Schedule& schedule, Inbox& inbox)
    : options_(std::move(options)),
      devices_(devices),
      size_(size),
      jobs_(jobs),
      schedule_(schedule),
      inbox_(inbox) {}

absl::Status Crew::Work(absl::Duration timeout) {
  std::vector<pollfd> sockets;
  for (size_t index = 0; index < seats_.size(); ++index) {
    Seat& seat = seats_[index];
    ABSL_RETURN_IF_ERROR(Staff(seat, devices_[index % devices_.size()]));
    if (seat.is_ready && seat.jobs.empty()) Deal(seat);
    sockets.push_back({seat.driver != nullptr ? seat.driver->fd() : -1, POLLIN});
  }
  poll(sockets.data(), sockets.size(), static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  for (size_t index = 0; index < sockets.size(); ++index) {
    if (sockets[index].revents == 0) continue;
    ABSL_RETURN_IF_ERROR(Listen(seats_[index]));
  }
  return absl::OkStatus();
}

void Crew::Dismiss() {
  std::erase_if(seats_, [](const Seat& seat) { return !seat.is_ready; });
  for (const Seat& seat : seats_) seat.driver->Dismiss();
  for (const Seat& seat : seats_) seat.driver->AwaitExit();
}

absl::Status Crew::Staff(Seat& seat, int device) {
  if (seat.driver != nullptr || schedule_.unassigned() == 0) return absl::OkStatus();
  Driver::Options options = options_;
  options.device = device;
  ABSL_ASSIGN_OR_RETURN(seat.driver, Driver::Start(options));
  return absl::OkStatus();
}

void Crew::Deal(Seat& seat) {
  std::vector<const DumpedApi*> apis;
  for (const size_t job : schedule_.Take(seats_.size())) {
    seat.jobs.push_back(job);
    apis.push_back(jobs_[job].api);
  }
  if (!apis.empty()) seat.driver->Give(apis);
}

absl::Status Crew::Listen(Seat& seat) {
  using enum Driver::Message::Kind;
  while (std::optional<Driver::Message> message = seat.driver->Receive()) {
    switch (message->kind) {
      case kReady:
        seat.is_ready = true;
        if (!std::exchange(knows_device_, true)) LearnDevice(message->text);
        break;
      case kReplayed:
        seat.unjudged.push_back(std::move(message->outcome));
        break;
      case kJudged:
        ABSL_RETURN_IF_ERROR(Settle(seat));
        break;
      case kSpent:
        ABSL_RETURN_IF_ERROR(Settle(seat));
        Vacate(seat);
        return absl::OkStatus();
      case kError:
        return absl::UnavailableError(message->text);
    }
  }
  return seat.driver->ended() ? Mourn(seat) : absl::OkStatus();
}

void Crew::LearnDevice(std::string_view type) {
  size_t size = std::min(size_, schedule_.unassigned());
  if (type == "cpu") {
    Say("no accelerator was found, so the CPU is the device under test");
    size = std::min<size_t>(size, std::thread::hardware_concurrency());
  } else {
    Say(absl::StrCat("the device under test is ", type));
  }
  if (options_.jit_compile && type != "npu") Say("-j has no effect, as the device is no NPU");
  seats_.resize(std::max<size_t>(size, 1));
}

absl::Status Crew::Settle(Seat& seat) {
  for (Outcome& outcome : std::exchange(seat.unjudged, {})) {
    if (!inbox_.Fill(outcome)) return absl::DataLossError("a call has got no verdict");
    schedule_.Finish(seat.jobs.front(), std::move(outcome));
    seat.jobs.pop_front();
  }
  return absl::OkStatus();
}

absl::Status Crew::Mourn(Seat& seat) {
  const std::string how = DescribeExit(seat.driver->AwaitExit());
  if (!seat.is_ready) {
    return absl::FailedPreconditionError(
        absl::StrCat("Python has ended with ", how,
                     " before it could replay anything; put a python with PyTorch first on PATH"));
  }
  // If all have run, the last is to blame: some job must be, or they would be tried for ever.
  if (!seat.jobs.empty()) {
    const auto culprit = seat.jobs.begin() + static_cast<std::ptrdiff_t>(std::min(
                                                 seat.unjudged.size(), seat.jobs.size() - 1));
    schedule_.Finish(*culprit, {.forward = {absl::StrCat("it crashed the process: ", how), true}});
    seat.jobs.erase(culprit);
  }
  Vacate(seat);
  return absl::OkStatus();
}

void Crew::Vacate(Seat& seat) {
  for (const size_t job : seat.jobs) schedule_.GiveBack(job);
  seat = {};
}

}  // namespace opjudge::msprobe
