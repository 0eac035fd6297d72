#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>

#include "absl/status/status.h"

namespace opjudge::recording {

// The disk space that the spools of one agent share. Safe to call from many threads.
class Quota {
 public:
  // The last calls of a process may pass the cap, since they have nowhere else to wait.
  enum class Cap : bool { kHolds, kLifted };

  explicit Quota(uint64_t cap_bytes) : cap_bytes_(cap_bytes) {}

  // Fails at the cap, with OutOfRange, and where the disk of `folder` would be left nearly full.
  absl::Status Take(uint64_t bytes, const std::filesystem::path& folder, Cap cap);
  void Return(uint64_t bytes);

  uint64_t used_bytes() const;

 private:
  const uint64_t cap_bytes_;
  mutable std::mutex mutex_;
  uint64_t used_bytes_ = 0;
};

}  // namespace opjudge::recording
