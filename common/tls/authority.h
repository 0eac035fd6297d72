// A private certificate authority, with P-256 keys.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"

namespace opjudge {

// Certificates start this long ago, so that a host whose clock is behind accepts them.
inline constexpr absl::Duration kClockSkew = absl::Hours(1);
inline constexpr absl::Duration kCertificateLifetime = absl::Hours(24 * 365 * 2);
inline constexpr absl::Duration kAuthorityLifetime = absl::Hours(24 * 365 * 10);

struct CertificateRequest {
  TlsRole role = TlsRole::kClient;
  // The DNS names and IP addresses under which clients reach a server.
  std::vector<std::string> hosts;
  absl::Time not_before = absl::Now() - kClockSkew;
  absl::Time not_after = absl::Now() + kCertificateLifetime;
};

class Authority {
 public:
  static absl::StatusOr<Authority> Create();

  // Makes a key, and a certificate that serves the requested role alone.
  absl::StatusOr<TlsIdentity> Issue(const CertificateRequest& request) const;

  // In PEM.
  const std::string& certificate() const { return certificate_; }
  const std::string& key() const { return key_; }

 private:
  Authority(std::string certificate, std::string key)
      : certificate_(std::move(certificate)), key_(std::move(key)) {}

  std::string certificate_;
  std::string key_;
};

// The next two create the folder if need be, make keys readable by their owner alone, overwrite
// nothing, and write all of their files or none.

// Writes what LoadTlsIdentity reads.
absl::Status WriteTlsIdentity(const std::filesystem::path& folder, TlsRole role,
                              const TlsIdentity& identity);

// Writes a new authority with a server for `hosts` and a client: ca, server and client, each as
// .crt and .key.
absl::Status InitTlsFolder(const std::filesystem::path& folder,
                           const std::vector<std::string>& hosts);

}  // namespace opjudge
