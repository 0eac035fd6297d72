// What a certificate proves, and about whom.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"
#include "common/tls/pem.h"

namespace opjudge {

// No shorter key is accepted. This is the strength of RSA-2048, and OpenSSL's level 2.
inline constexpr int kMinSecurityBits = 112;

struct Chain {
  // One of OpenSSL's X509_V_ codes. Unless it is X509_V_OK, the rest is not filled in.
  int error = X509_V_ERR_UNSPECIFIED;
  // From the holder's own to a root.
  std::vector<Certificate> certificates;
  // The earliest among them.
  absl::Time expiry;
};

// Checks signatures, dates, strength and purpose. `presented` starts with the holder's own.
Chain VerifyChain(const std::vector<Certificate>& presented,
                  const std::vector<Certificate>& authorities, TlsRole role);

// What to do about a certificate that expires.
std::string_view RenewalCure(TlsRole role);

bool IsSignedBy(X509& certificate, X509& issuer);

// The common name, or else the first DNS name, URI or e-mail address. An error if that could be
// read in two ways: there are several common names, or it holds a NUL or another control character.
absl::StatusOr<std::string> CertificateName(const X509& certificate);

bool HasControlCharacter(std::string_view utf8);

// The DNS names and IP addresses that a server's certificate covers.
std::vector<std::string> CertificateHosts(const X509& certificate);

}  // namespace opjudge
