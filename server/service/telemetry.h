// What the server counts, and what it tells its operator. One set serves the whole process, and
// all of it is safe from any thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

struct Counters {
  using Count = std::atomic<int64_t>;

  // Since the start.
  Count calls;
  std::array<Count, v1::Status_ARRAYSIZE> verdicts;
  // Of the tensors that remote calls use, and of those that had to travel.
  Count tensor_bytes;
  Count received_bytes;
  Count gpu_calls;
  Count worker_restarts;
  Count refusals;
  Count store_failures;
  Count deleted_runs;

  // At present.
  Count streams;
  Count queued_calls;
  Count held_bytes;
  Count workers;
  Count busy_workers;
};

Counters& Counted();

struct LogField {
  LogField(std::string_view key, const absl::AlphaNum& value) : key(key), value(value.Piece()) {}

  std::string_view key;
  std::string value;
};

// One line: the time, the event, and each field as key=value. Values may be a client's own text.
void Log(std::string_view event, std::initializer_list<LogField> fields = {});

// Until this is called, before any other thread starts, lines go nowhere.
void SendLogTo(std::function<void(std::string_view line)> write);

}  // namespace opjudge
