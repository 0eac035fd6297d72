#include "client/capture/fork.h"

#include <pthread.h>

namespace opjudge {
namespace {

constinit std::mutex mutex;
constinit uint64_t generation = 0;

[[maybe_unused]] const int kRegistered =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                   [] {
                     ++generation;
                     mutex.unlock();
                   });

}  // namespace

std::unique_lock<std::mutex> LockAgainstFork() { return std::unique_lock(mutex); }

uint64_t ForkGeneration() { return generation; }

}  // namespace opjudge
