#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace opjudge {

// How the fake worker tells a test which bytes it saw.
inline std::string Fingerprint(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes)) + ";";
}

}  // namespace opjudge
