#include "msprobe/online/certificates.h"

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/shell.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/pem.h"
#include "openssl/x509v3.h"

namespace opjudge::msprobe {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsEveryInterface(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

bool Covers(X509& certificate, const std::string& host) {
  if (CertificateHosts(certificate).empty()) return false;
  return IsEveryInterface(host) || X509_check_ip_asc(&certificate, host.c_str(), 0) == 1 ||
         X509_check_host(&certificate, host.data(), host.size(), 0, nullptr) == 1;
}

std::optional<std::string> FindFlaw(const Rendezvous& rendezvous, TlsRole role) {
  if (rendezvous.tls_path.empty()) return "tls_path is empty, and there is no plaintext mode";
  const fs::path folder = rendezvous.tls_path;
  const fs::path own = folder / absl::StrCat(RoleName(role), ".crt");
  for (const fs::path& file : {own, fs::path(own).replace_extension("key"), folder / "ca.crt"}) {
    if (!Exists(file)) return absl::StrCat("there is no ", file.native());
  }
  const auto chain = ReadTlsFileIfAny(own);
  const auto authority = ReadTlsFileIfAny(folder / "ca.crt");
  // Opening the connection names such an error, with its own cure.
  if (!chain.ok() || !authority.ok()) return std::nullopt;
  const std::vector<Certificate> certificates = ParseCertificates(*chain);
  if (certificates.empty())
    return absl::StrCat(own.native(), " is not a certificate in PEM format");
  if (const int error = VerifyChain(certificates, ParseCertificates(*authority), role).error) {
    return absl::StrCat(own.native(), " does not hold as a ", RoleName(role), "'s under ca.crt (",
                        X509_verify_cert_error_string(error), ")");
  }
  if (role == TlsRole::kServer && !Covers(*certificates.front(), rendezvous.host)) {
    return absl::StrCat(own.native(), " does not have the host as a subjectAltName, so clients ",
                        "cannot tell this server from another");
  }
  return std::nullopt;
}

std::string Cure(const Rendezvous& rendezvous, TlsRole role) {
  // `certs init` overwrites nothing.
  std::string folder = rendezvous.tls_path;
  for (int number = 1; folder.empty() || Exists(folder); ++number) {
    folder = number == 1 ? "opjudge-tls" : absl::StrCat("opjudge-tls-", number);
  }
  std::vector<std::string> words = {"opjudge", "certs", "init", folder};
  if (!IsEveryInterface(rendezvous.host)) words.insert(words.end(), {"--host", rendezvous.host});
  return absl::StrCat(role == TlsRole::kClient ? "on the server, " : "", "run `",
                      ShellCommand(words),
                      "`, copy its ca.crt and client.* to the training's hosts, and set tls_path "
                      "to that folder on both sides");
}

}  // namespace

absl::Status CheckCertificates(const Rendezvous& rendezvous, TlsRole role) {
  if (const std::optional<std::string> flaw = FindFlaw(rendezvous, role)) {
    return absl::FailedPreconditionError(absl::StrCat(*flaw, "; ", Cure(rendezvous, role)));
  }
  const fs::path theirs = fs::path(rendezvous.tls_path) / "crl.pem";
  const fs::path ours = fs::path(rendezvous.tls_path) / "ca.crl";
  if (role == TlsRole::kServer && Exists(theirs) && !Exists(ours)) {
    const std::vector<std::string> words = {"ln", "-s", "crl.pem", ours};
    return absl::FailedPreconditionError(absl::StrCat(
        "revocations are read from ca.crl, not from crl.pem; run `", ShellCommand(words), "`"));
  }
  return absl::OkStatus();
}

}  // namespace opjudge::msprobe
