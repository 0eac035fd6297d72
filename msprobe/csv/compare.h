// `opjudge api_precision_compare`.
#pragma once

#include <string>

namespace opjudge::msprobe {

struct CompareOptions {
  std::string device_file;
  std::string peer_file;
  std::string folder = ".";
};

// Writes the three-way tables and a summary, and returns the exit status.
int CompareDetails(const CompareOptions& options);

}  // namespace opjudge::msprobe
