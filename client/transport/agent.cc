#include "client/transport/agent.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/transport/session.h"

namespace opjudge {

Agent::Agent(SessionOptions options, const Connection& connection, Observer& observer)
    : state_(std::move(options), &connection, observer), acceptor_([this] { AcceptProcesses(); }) {}

Agent::Agent(SessionOptions options, Observer& observer)
    : state_(std::move(options), nullptr, observer), acceptor_([this] { AcceptProcesses(); }) {}

int Agent::CountRunning() {
  std::lock_guard lock(mutex_);
  return static_cast<int>(std::ranges::count_if(processes_, [](const Process& process) {
    return !process.done && process.channel.PeerIsRunning();
  }));
}

void Agent::EndIntake() {
  if (!acceptor_.joinable()) return;
  state_.EndIntake();
  listener_.Shutdown();
  acceptor_.join();
  std::lock_guard lock(mutex_);
  for (Process& process : processes_) process.channel.Shutdown();
}

bool Agent::AwaitDrained(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  return process_done_.wait_for(lock, absl::ToChronoMilliseconds(timeout),
                                [this] { return std::ranges::all_of(processes_, &Process::done); });
}

void Agent::Abort() {
  state_.Abort();
  EndIntake();
  // Joins the threads. With the acceptor gone, no other thread uses the list itself.
  processes_.clear();
}

void Agent::AcceptProcesses() {
  while (std::optional<Channel> channel = listener_.Accept()) {
    std::lock_guard lock(mutex_);
    std::erase_if(processes_, [](const Process& process) { return process.done; });
    Process& process = processes_.emplace_back(*std::move(channel));
    process.thread = std::jthread([this, &process] {
      ServeSession(state_, process.channel);
      std::lock_guard done_lock(mutex_);
      process.done = true;
      process_done_.notify_one();
    });
  }
}

}  // namespace opjudge
