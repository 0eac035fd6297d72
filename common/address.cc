#include "common/address.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace opjudge {

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_scheme = host == "unix" || host == "unix-abstract";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint32_t port = 0;
  if (colon == text.npos || is_scheme || host.empty() ||
      host.find_first_of(bracketed ? "/ []" : "/ []:") != host.npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not an address; write HOST:PORT, such as gpu1:7443"));
  }
  return Address{std::string(host), static_cast<uint16_t>(port)};
}

}  // namespace opjudge
