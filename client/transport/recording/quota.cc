#include "client/transport/recording/quota.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace opjudge::recording {
namespace {

// What stays free for checkpoints and logs: a share of the disk, up to a size.
constexpr uint64_t kSparedShare = 20;
constexpr uint64_t kMostSparedBytes = uint64_t{2} << 30;

}  // namespace

absl::Status Quota::Take(uint64_t bytes, const std::filesystem::path& folder, Cap cap) {
  std::error_code unknown;
  const std::filesystem::space_info disk = std::filesystem::space(folder, unknown);
  const uint64_t spared = std::min<uint64_t>(disk.capacity / kSparedShare, kMostSparedBytes);
  if (!unknown && disk.capacity > 0 && disk.available < spared + bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the disk of ", folder.native(), " is nearly full; name a folder with room to spare"));
  }
  std::lock_guard lock(mutex_);
  if (cap == Cap::kHolds && used_bytes_ + bytes > cap_bytes_) {
    return absl::OutOfRangeError("the spill has reached its cap; raise --max-spill");
  }
  used_bytes_ += bytes;
  return absl::OkStatus();
}

void Quota::Return(uint64_t bytes) {
  std::lock_guard lock(mutex_);
  used_bytes_ -= bytes;
}

uint64_t Quota::used_bytes() const {
  std::lock_guard lock(mutex_);
  return used_bytes_;
}

}  // namespace opjudge::recording
