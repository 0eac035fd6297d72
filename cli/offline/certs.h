// `opjudge certs init`.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace opjudge {

struct CertsOptions {
  std::string folder;
  std::vector<std::string> hosts;  // if empty, this machine's name
};

// Writes the certificates, and tells `out` which files go to which host.
absl::Status InitCerts(const CertsOptions& options, std::ostream& out);

}  // namespace opjudge
