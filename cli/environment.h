// The Python environment that this program is installed in.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace opjudge {

// The one that has started this program; or that of PREFIX/lib/pythonX.Y/site-packages, if the
// package lies there; or the one on PATH.
absl::StatusOr<std::string> FindPython();

// Checks that the environment has the PyTorch that a wheel was built for, and has workers load
// that one. The error is a whole line for the user. A checkout's build has nothing to check, since
// its worker knows where its libtorch is.
absl::Status FindPytorch();

}  // namespace opjudge
