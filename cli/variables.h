// The environment variables that stand in for flags.
#pragma once

#include <cstdlib>
#include <string_view>

namespace opjudge {

inline constexpr char kServerVariable[] = "OPJUDGE_SERVER";
inline constexpr char kTlsVariable[] = "OPJUDGE_TLS";

// Empty if it is not set.
inline std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace opjudge
