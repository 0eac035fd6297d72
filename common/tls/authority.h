// A certificate authority. The keys that it makes are P-256.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"
#include "common/tls/pem.h"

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
  // If empty, "opjudge server" or "opjudge client".
  std::string name;
  // If not null, the holder keeps this key, and none is made.
  EVP_PKEY* public_key = nullptr;
};

class Authority {
 public:
  static absl::StatusOr<Authority> Create();
  // One of `certificates`, a root or an intermediate, must be that of `key`.
  static absl::StatusOr<Authority> From(std::string certificates, std::string key);

  // The certificate serves the requested role alone, and ends no later than the authority does.
  absl::StatusOr<TlsIdentity> Issue(const CertificateRequest& request) const;

  // The text of ca.crl: what `earlier`, which may be empty, holds, and `revoked` besides.
  absl::StatusOr<std::string> Revoke(const std::vector<Certificate>& revoked,
                                     std::string_view earlier) const;

  // The certificate of the key.
  Certificate signer() const;

  // In PEM. The first is the whole of ca.crt.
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
