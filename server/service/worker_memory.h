#pragma once

#include <cstdint>
#include <filesystem>

namespace opjudge {

// Less would not hold libtorch and a replay.
inline constexpr uint64_t kMinWorkerMemory = uint64_t{512} << 20;

// The machine's memory, or what this process's control groups allow. /proc and /sys lie in `root`.
uint64_t AvailableMemory(const std::filesystem::path& root = "/");

// Three quarters of that. It is not divided between the workers, since calls that need much are
// rare.
uint64_t DefaultWorkerMemory(const std::filesystem::path& root = "/");

}  // namespace opjudge
