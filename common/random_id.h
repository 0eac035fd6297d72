#pragma once

#include <string>

namespace opjudge {

// Sixteen hex digits from the system's generator, which leaves the user's random state alone.
std::string RandomId();

}  // namespace opjudge
