#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

namespace opjudge {

// Counts memory that a worker has, or that it has sent, for as long as it lives.
class MemoryClaim {
 public:
  MemoryClaim() = default;
  MemoryClaim(MemoryClaim&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryClaim& operator=(MemoryClaim&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryClaim() { Resize(0); }

  // Of all claims in this process. Safe from any thread.
  static uint64_t total() { return Total(); }

  uint64_t bytes() const { return bytes_; }
  void Resize(uint64_t bytes) { Total() += bytes - std::exchange(bytes_, bytes); }

 private:
  static std::atomic<uint64_t>& Total() {
    static std::atomic<uint64_t> total;
    return total;
  }

  uint64_t bytes_ = 0;
};

// A substitute, or the tensors of evidence.
struct Attachment {
  std::string bytes;
  MemoryClaim claim;
};

}  // namespace opjudge
