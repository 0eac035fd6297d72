// What the machine has, or what this process's control groups allow. /proc and /sys lie in `root`.
#pragma once

#include <cstdint>
#include <filesystem>

namespace opjudge {

uint64_t AvailableMemory(const std::filesystem::path& root = "/");
int AvailableCores(const std::filesystem::path& root = "/");

}  // namespace opjudge
