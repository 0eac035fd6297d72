// Certificate revocation lists, and the set of certificates that they name.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/tls/pem.h"

namespace opjudge {

inline constexpr char kCrlFile[] = "ca.crl";

bool IsSignedBy(X509_CRL& list, X509& issuer);

// A set that only grows. A certificate is known by its issuer's key and its serial number, so that
// no authority can revoke for another.
class Revocations {
 public:
  // Reads what ToText wrote to `path`.
  static absl::StatusOr<Revocations> FromText(std::string_view text,
                                              const std::filesystem::path& path);
  std::string ToText() const;

  // Adds all that the CRLs in `text`, from `path`, list. Adds nothing, and fails, if one is damaged
  // or none of the authorities has signed it.
  absl::Status Add(std::string_view text, const std::filesystem::path& path,
                   const std::vector<Certificate>& authorities);

  bool Contains(const X509& certificate, const X509& issuer) const;
  size_t size() const { return entries_.size(); }

 private:
  std::set<std::string> entries_;
};

}  // namespace opjudge
