#pragma once

#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "cli/offline/source.h"

namespace opjudge {

struct ReproOptions {
  Source source;
  std::string call;
  std::string folder;
};

absl::Status WriteReproducer(const ReproOptions& options, std::ostream& standard_output);

}  // namespace opjudge
