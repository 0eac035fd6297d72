#pragma once

#include <cstdint>

namespace opjudge {

enum class SinkAccess : std::uint8_t {
  kRead,   // the database must exist, and is left as it is
  kWrite,  // creates it if need be, and fails at once if it cannot be written
};

}  // namespace opjudge
