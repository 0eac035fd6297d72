// `opjudge certs`.
#pragma once

#include <functional>

#include "CLI/App.hpp"
#include "absl/status/status.h"

namespace opjudge {

// A command runs while `app` parses, writes to standard output, and tells `finish` how it ended.
void AddCertsCommand(CLI::App& app, const std::function<void(const absl::Status&)>& finish);

}  // namespace opjudge
