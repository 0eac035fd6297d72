// The server's figures, as `opjudge status` and Prometheus get them. None names a client or a run.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/service/gate.h"
#include "server/sink/sink.h"

namespace opjudge {

struct Reading {
  // One that ends in "_total" only ever grows.
  std::string_view name;
  std::string_view help;
  int64_t value;
  // Tells the readings of one name apart.
  std::string_view status;
};

// The gate may be null.
std::vector<Reading> TakeReadings(Sink& sink, const Gate* gate);

}  // namespace opjudge
