// `opjudge doctor`.
#pragma once

#include <string>

#include "cli/options.h"

namespace opjudge {

struct DoctorOptions {
  DeliveryOptions delivery;
  // As for `Probe::Start`.
  std::string python;
  std::string device;
};

// Prints a line for each step, up to the first that fails. Returns the exit status.
int Examine(const DoctorOptions& options);

}  // namespace opjudge
