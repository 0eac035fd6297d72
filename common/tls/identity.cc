#include "common/tls/identity.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/passphrase.h"
#include "common/tls/pem.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCopyAgain = "copy it from the folder that `opjudge certs` wrote";

absl::Status CheckDates(const X509& certificate, const fs::path& path, std::string_view cure) {
  if (const absl::Time end = Expiry(certificate); end < absl::Now()) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " expired on ", FormatDate(end), "; ", cure));
  }
  if (const absl::Time start = ToTime(X509_get0_notBefore(&certificate)); start > absl::Now()) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not valid before ", FormatDate(start), "; check this machine's clock"));
  }
  return absl::OkStatus();
}

absl::Status Damaged(const fs::path& path) {
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " is not a certificate in PEM format; ", kCopyAgain));
}

absl::Status CheckAuthorities(const std::vector<Certificate>& roots, const fs::path& path) {
  if (roots.empty()) return Damaged(path);
  const auto check = [&](const Certificate& root) {
    return CheckDates(*root, path, "make new certificates with `opjudge certs init`");
  };
  // While one authority replaces another, the file holds both.
  const auto current = [&](const Certificate& root) { return check(root).ok(); };
  return std::ranges::any_of(roots, current) ? absl::OkStatus() : check(roots.front());
}

absl::Status CheckFitness(X509& certificate, const fs::path& path, TlsRole role) {
  const int purpose = role == TlsRole::kServer ? X509_PURPOSE_SSL_SERVER : X509_PURPOSE_SSL_CLIENT;
  if (X509_check_purpose(&certificate, purpose, 0) != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), " is not meant for a ", RoleName(role), "; ", kCopyAgain));
  }
  if (EVP_PKEY_get_security_bits(X509_get0_pubkey(&certificate)) < kMinSecurityBits) {
    return absl::InvalidArgumentError(absl::StrCat(
        path.string(), " has too short a key; get one with P-256, or RSA of 2048 bits or more"));
  }
  return CheckDates(certificate, path, RenewalCure(role));
}

}  // namespace

std::string_view RoleName(TlsRole role) { return role == TlsRole::kServer ? "server" : "client"; }

absl::StatusOr<TlsIdentity> LoadTlsIdentity(const fs::path& folder, TlsRole role,
                                            Passphrase* passphrase) {
  if (std::error_code error;
      !fs::is_directory(folder, error) && error != std::errc::permission_denied) {
    return absl::NotFoundError(
        absl::StrCat("there is no certificate folder ", folder.string(),
                     "; give --tls a folder that `opjudge certs init` or `issue` wrote"));
  }
  const fs::path authority_path = folder / "ca.crt";
  const fs::path certificate_path = folder / absl::StrCat(RoleName(role), ".crt");
  const fs::path key_path = folder / absl::StrCat(RoleName(role), ".key");

  TlsIdentity identity;
  ABSL_ASSIGN_OR_RETURN(identity.authority, ReadTlsFile(authority_path, kCopyAgain));
  ABSL_ASSIGN_OR_RETURN(identity.certificate, ReadTlsFile(certificate_path, kCopyAgain));
  ABSL_ASSIGN_OR_RETURN(const std::string stored_key, ReadTlsFile(key_path, kCopyAgain));

  const std::vector<Certificate> authorities = ParseCertificates(identity.authority);
  ABSL_RETURN_IF_ERROR(CheckAuthorities(authorities, authority_path));
  const std::vector<Certificate> chain = ParseCertificates(identity.certificate);
  if (chain.empty()) return Damaged(certificate_path);
  ABSL_RETURN_IF_ERROR(CheckFitness(*chain.front(), certificate_path, role));
  Passphrase none;
  ABSL_ASSIGN_OR_RETURN(const PrivateKey key,
                        (passphrase != nullptr ? *passphrase : none).Unlock(stored_key, key_path));
  if (!IsKeyOf(*key, *chain.front())) {
    return absl::InvalidArgumentError(absl::StrCat(key_path.string(), " is not the key of ",
                                                   certificate_path.string(),
                                                   "; copy both from the same folder"));
  }
  identity.key = ToPem(*key);
  // The two sides may have different authorities, so ca.crt need not hold this one's.
  const Chain verified = VerifyChain(chain, authorities, role);
  identity.expiry = verified.error == X509_V_OK ? verified.expiry : Expiry(*chain.front());
  return identity;
}

}  // namespace opjudge
