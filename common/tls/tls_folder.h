#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"
#include "common/tls/passphrase.h"

namespace opjudge {

inline constexpr absl::Duration kExpiryNotice = absl::Hours(24 * 30);

// The identity in a folder whose files may be renewed at any time. Files are compared by their
// contents, so it does not matter whether they are rewritten, renamed or behind a swapped link.
class TlsFolder {
 public:
  // May ask for a passphrase on the terminal.
  static absl::StatusOr<TlsFolder> Open(const TlsOptions& options, TlsRole role);

  // Whether the files have changed. After an error the identity is still the last good one.
  absl::StatusOr<bool> Reload();

  const TlsIdentity& identity() const { return identity_; }

  // Each is one line with the cause and the cure.
  std::optional<std::string> ExpiryWarning() const;
  std::optional<std::string> KeyWarning() const;

 private:
  TlsFolder(std::filesystem::path folder, TlsRole role, Passphrase passphrase)
      : folder_(std::move(folder)), role_(role), passphrase_(std::move(passphrase)) {}

  std::filesystem::path OwnFile(const char* extension) const;

  std::filesystem::path folder_;
  TlsRole role_;
  Passphrase passphrase_;
  std::optional<std::string> contents_;
  TlsIdentity identity_;
};

// Says so if the key is not encrypted and users other than its owner can read it.
std::optional<std::string> ExposedKeyWarning(const std::filesystem::path& key);

}  // namespace opjudge
