// What capture needs to survive a fork, as DataLoader makes.
#pragma once

#include <cstdint>
#include <mutex>

namespace opjudge {

// For short sections on process-wide state. No fork happens while it is held.
std::unique_lock<std::mutex> LockAgainstFork();

// Differs between a forked child and its parent.
uint64_t ForkGeneration();

}  // namespace opjudge
