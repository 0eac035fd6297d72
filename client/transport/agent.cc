#include "client/transport/agent.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/transport/session.h"

namespace opjudge {

Agent::Agent(SessionOptions options, const Connection& connection, Observer& observer)
    : state_(std::move(options), &connection, observer), acceptor_([this] { AcceptProcesses(); }) {
  if (remote()) attendance_.Announce();
}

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
  drainer_ = std::jthread([this] { Drain(); });
}

bool Agent::AwaitDrained(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  return progress_.wait_for(lock, absl::ToChronoMilliseconds(timeout), [this] { return drained_; });
}

void Agent::Abort() {
  state_.Abort();
  EndIntake();
  if (drainer_.joinable()) drainer_.join();
  // Joins the threads. With those two gone, no other thread uses the list itself.
  processes_.clear();
}

void Agent::Drain() {
  std::unique_lock lock(mutex_);
  progress_.wait(lock, [this] { return std::ranges::all_of(processes_, &Process::done); });
  lock.unlock();
  if (remote()) attendance_.End();
  lock.lock();
  drained_ = true;
  progress_.notify_all();
}

void Agent::AcceptProcesses() {
  while (std::optional<Channel> channel = listener_.Accept()) {
    std::lock_guard lock(mutex_);
    std::erase_if(processes_, [](const Process& process) { return process.done; });
    Process& process = processes_.emplace_back(*std::move(channel));
    process.thread = std::jthread([this, &process] {
      ServeSession(state_, attendance_, process.channel);
      std::lock_guard done_lock(mutex_);
      process.done = true;
      progress_.notify_all();
    });
  }
}

}  // namespace opjudge
