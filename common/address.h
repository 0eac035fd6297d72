#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opjudge {

struct Address {
  std::string host;  // without the brackets of an IPv6 address
  uint16_t port = 0;
};

// Accepts HOST:PORT alone, and so none of gRPC's other schemes.
absl::StatusOr<Address> ParseAddress(std::string_view text);

}  // namespace opjudge
