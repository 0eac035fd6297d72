#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "common/tls/pem.h"

namespace opjudge {

// Opens encrypted keys. The passphrase stays in this object: no message, argument or environment
// variable holds it.
class Passphrase {
 public:
  // Knows none, and asks for none.
  Passphrase() = default;
  // From the first line of `file`, which may be a pipe. If `file` is empty, the first Unlock asks
  // on the terminal if it must.
  static absl::StatusOr<Passphrase> From(const std::string& file);

  // Also takes a key that is not encrypted. `path` is where `pem` came from.
  absl::StatusOr<PrivateKey> Unlock(std::string_view pem, const std::filesystem::path& path);

 private:
  std::string file_;
  bool may_ask_ = false;
  std::optional<std::string> secret_;
};

}  // namespace opjudge
