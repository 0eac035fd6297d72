// Keeps the hook in PyTorch only while it has something to do.
//
// PyTorch boxes the arguments and results of each call for a callback, even one that does nothing.
// So in a step that is not chosen the gate closes at the first call, which counts the step, and
// opens again when the step, the rank or the capture changes.
#pragma once

#include <ATen/record_function.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "client/capture/session.h"

namespace opjudge {

struct CaptureState {
  std::shared_ptr<Session> session;
  Filter& filter;
  std::function<void()> on_failure;
  uint64_t earlier_failures;
  std::atomic<bool> failure_told = false;
};

struct Hook {
  // These two get the operator calls, and the ranges in their scope.
  at::RecordFunctionCallback::StartCallback on_call;
  at::RecordFunctionCallback::EndCallback on_return;
  // Gets autograd's nodes and the program's own ranges.
  at::RecordFunctionCallback::StartCallback on_range;
};

// `hook` is the same each time.
void AddCapture(std::shared_ptr<CaptureState> state, const Hook& hook);
void RemoveCapture(const std::shared_ptr<CaptureState>& state);

// The newest, if any.
std::shared_ptr<CaptureState> CurrentCapture();

// Closes the gate, unless `state` may still want a call while it is in the step of `position`.
void CloseGate(const CaptureState& state, const Position& position);

// To be called after whatever may have changed a step counter or the rank.
void UpdateGate();

// How often the gate has opened. What a thread knew of autograd before that is out of date.
uint64_t GateOpenings();

}  // namespace opjudge
