#include "tests/simulator/streams.h"

#include <atomic>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "tests/simulator/gpu_mode.h"

namespace opjudge::simulator {
namespace {

struct Launch {
  Mark after;
  std::function<void()> work;
};

struct Queue {
  std::deque<Launch> pending;
  std::int64_t launched = 0;
  std::int64_t finished = 0;
};

struct Device {
  // Held while work runs. Launching does not wait for that.
  std::mutex running;
  // Guarded by `running`.
  std::exception_ptr ruin;
  std::mutex mutex;
  std::map<c10::StreamId, Queue> queues;
  std::atomic<c10::StreamId> last_stream = 0;
  std::atomic<std::int64_t> synchronizations = 0;
  std::atomic<std::int64_t> event_waits = 0;
};

// Never destroyed: other threads may still wait for the device while the process exits.
Device& GetDevice() {
  static auto* const kDevice = new Device;
  return *kDevice;
}

void Push(c10::StreamId stream, Launch launch) {
  const std::lock_guard lock(GetDevice().mutex);
  Queue& queue = GetDevice().queues[stream];
  queue.pending.push_back(std::move(launch));
  ++queue.launched;
}

// Needs Device::mutex.
bool Reached(Mark mark) { return GetDevice().queues[mark.stream].finished >= mark.launches; }

// Runs the next launch that the mark depends on. False if the mark had been reached.
bool Advance(Mark mark) {
  Device& device = GetDevice();
  // Outlives the locks, because releasing a tensor may need Python's.
  Launch launch;
  const std::lock_guard running(device.running);
  if (device.ruin) std::rethrow_exception(device.ruin);
  std::unique_lock lock(device.mutex);
  if (Reached(mark)) return false;
  Queue* queue = &device.queues[mark.stream];
  while (!Reached(queue->pending.front().after)) {
    queue = &device.queues[queue->pending.front().after.stream];
  }
  launch = std::move(queue->pending.front());
  queue->pending.pop_front();
  // Others see this only once they hold `running`, and a launch that throws counts as finished.
  ++queue->finished;
  lock.unlock();
  try {
    if (launch.work) launch.work();
  } catch (...) {
    if (gpu_mode.on) device.ruin = std::current_exception();
    throw;
  }
  return true;
}

void RunUntil(Mark mark) {
  while (Advance(mark)) {
  }
}

}  // namespace

c10::StreamId& CurrentStream() {
  thread_local c10::StreamId stream = 0;
  return stream;
}

c10::StreamId NewStream() { return ++GetDevice().last_stream; }

void Enqueue(std::function<void()> work, c10::StreamId stream) {
  Push(stream, {.work = std::move(work)});
}

Mark EndOf(c10::StreamId stream) {
  const std::lock_guard lock(GetDevice().mutex);
  return {stream, GetDevice().queues[stream].launched};
}

void Block(c10::StreamId stream, Mark mark) { Push(stream, {.after = mark}); }

bool Poll(Mark mark) { return !Advance(mark); }

void WaitForEvent(Mark mark) {
  ++GetDevice().event_waits;
  RunUntil(mark);
}

void SynchronizeStream(c10::StreamId stream) {
  ++GetDevice().synchronizations;
  RunUntil(EndOf(stream));
}

void SynchronizeDevice() {
  ++GetDevice().synchronizations;
  for (c10::StreamId stream = 0; stream <= GetDevice().last_stream; ++stream) {
    RunUntil(EndOf(stream));
  }
}

Waits CountWaits() { return {GetDevice().synchronizations, GetDevice().event_waits}; }

}  // namespace opjudge::simulator
