// The device's queues. Nothing runs until something waits for it, on the thread that waits: work
// that is not ordered after what it reads finds that undone every time, not just now and then.

#pragma once

#include <c10/core/Stream.h>

#include <cstdint>
#include <functional>

namespace opjudge::simulator {

// The point in a stream at which that many launches have run.
struct Mark {
  c10::StreamId stream = 0;
  std::int64_t launches = 0;
};

struct Waits {
  // For a stream or the whole device, blocking copies included.
  std::int64_t synchronizations = 0;
  std::int64_t event_waits = 0;
};

// Of this thread. Stream 0 is the default one.
c10::StreamId& CurrentStream();
c10::StreamId NewStream();

void Enqueue(std::function<void()> work, c10::StreamId stream = CurrentStream());
Mark EndOf(c10::StreamId stream);
// Holds the stream's later work back until the mark is reached.
void Block(c10::StreamId stream, Mark mark);
// Each "no" lets one launch run, so that polling comes to an end.
bool Poll(Mark mark);

void WaitForEvent(Mark mark);
void SynchronizeStream(c10::StreamId stream = CurrentStream());
void SynchronizeDevice();
Waits CountWaits();

}  // namespace opjudge::simulator
