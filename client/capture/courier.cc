#include "client/capture/courier.h"

#include <exception>
#include <utility>

namespace opjudge {
namespace {

constexpr uint64_t kWindowBytes = uint64_t{512} << 20;
constexpr std::size_t kWindowCalls = 1024;

void SendOrCountAsLost(Snapshot& snapshot) {
  try {
    snapshot.Send(/*urgent=*/false);
  } catch (const std::exception& error) {
    snapshot.outbox().NoteLoss(error);
  }
}

}  // namespace

void Courier::Post(std::unique_ptr<Snapshot> snapshot) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty() && !snapshot->awaits_device()) {
    lock.unlock();
    return SendOrCountAsLost(*snapshot);
  }
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { Deliver(stop); });
  }
  waiting_bytes_ += snapshot->bytes();
  waiting_.push_back(std::move(snapshot));
  changed_.notify_all();
  changed_.wait(lock,
                [&] { return waiting_bytes_ <= kWindowBytes && waiting_.size() <= kWindowCalls; });
}

void Courier::Drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.empty(); });
}

void Courier::Deliver(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    Snapshot& snapshot = *waiting_.front();
    lock.unlock();
    SendOrCountAsLost(snapshot);
    lock.lock();
    waiting_bytes_ -= snapshot.bytes();
    waiting_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace opjudge
