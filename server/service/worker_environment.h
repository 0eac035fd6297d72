// The variables that a worker starts with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opjudge {

// From now on, workers look for libraries in these folders first. Colons separate them.
void SetLibtorchPath(std::string_view folders);

// Those of ours that tune numerical libraries. The rest may hold secrets.
std::vector<std::string> WorkerEnvironment();

}  // namespace opjudge
