// The certificates with which one side proves who it is and checks the other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace opjudge {

enum class TlsRole : std::uint8_t { kServer, kClient };

// "server" or "client", which is also the stem of the role's files.
std::string_view RoleName(TlsRole role);

struct TlsOptions {
  std::string folder;
  // For an encrypted key. If empty, the passphrase is asked for on the terminal.
  std::string passphrase_file;
};

struct TlsIdentity {
  // In PEM. The key is not encrypted.
  std::string authority;
  std::string certificate;
  std::string key;
  // When the certificate ends, or an authority above it if that is sooner.
  absl::Time expiry;
};

class Passphrase;

// Reads ca.crt and the role's .crt and .key. An error is one line with the cause and the cure: a
// missing or damaged file, a key of another certificate, or dates that do not hold.
absl::StatusOr<TlsIdentity> LoadTlsIdentity(const std::filesystem::path& folder, TlsRole role,
                                            Passphrase* passphrase = nullptr);

}  // namespace opjudge
