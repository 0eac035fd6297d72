#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

namespace opjudge {

// A queue from many threads to one, which takes all that has gathered at once.
template <typename T>
class Mailbox {
 public:
  // Drops the item if the mailbox is closed.
  void Put(T item) {
    {
      std::lock_guard lock(mutex_);
      if (closed_) return;
      items_.push_back(std::move(item));
    }
    changed_.notify_one();
  }

  // Waits for an item. Empty once the mailbox is closed and all has been taken.
  std::vector<T> TakeAll() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
    return std::exchange(items_, {});
  }

  void Close() {
    std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<T> items_;
  bool closed_ = false;
};

}  // namespace opjudge
