#include "common/tls/identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/file_descriptor.h"
#include "common/tls/pem.h"
#include "openssl/err.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr std::string_view kCopyAgain = "copy it from the folder that `opjudge certs init` wrote";

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  // O_NONBLOCK, because opening a pipe would wait for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text(kMaxFileBytes, '\0');
  const ssize_t size = file.valid() ? read(file.get(), text.data(), text.size()) : -1;
  if (size >= 0) return text.substr(0, size);
  const int error = errno;
  return absl::Status(
      absl::ErrnoToStatusCode(error),
      absl::StrCat("cannot read ", path.string(), ": ", std::generic_category().message(error),
                   "; ", error == EACCES ? "make this user its owner" : kCopyAgain));
}

absl::Status CheckDates(const X509& certificate, const fs::path& path) {
  const auto format = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone());
  };
  if (const absl::Time end = ToTime(X509_get0_notAfter(&certificate)); end < absl::Now()) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " expired on ", format(end),
                     "; make new certificates with `opjudge certs init`"));
  }
  if (const absl::Time start = ToTime(X509_get0_notBefore(&certificate)); start > absl::Now()) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not valid before ", format(start), "; check this machine's clock"));
  }
  return absl::OkStatus();
}

absl::Status Damaged(const fs::path& path, std::string_view expected) {
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " is not ", expected, " in PEM format; ", kCopyAgain));
}

absl::Status CheckAuthority(const std::string& pem, const fs::path& path) {
  const std::vector<Certificate> roots = ParseCertificates(pem);
  if (roots.empty()) return Damaged(path, "a certificate");
  // While one authority replaces another, the file holds both.
  const auto current = [&](const Certificate& root) { return CheckDates(*root, path).ok(); };
  return std::ranges::any_of(roots, current) ? absl::OkStatus() : CheckDates(*roots.front(), path);
}

}  // namespace

std::string_view RoleName(TlsRole role) { return role == TlsRole::kServer ? "server" : "client"; }

absl::StatusOr<TlsIdentity> LoadTlsIdentity(const fs::path& folder, TlsRole role, Passphrase*) {
  if (std::error_code error;
      !fs::is_directory(folder, error) && error != std::errc::permission_denied) {
    return absl::NotFoundError(
        absl::StrCat("there is no certificate folder ", folder.string(),
                     "; give --tls a folder that `opjudge certs init` wrote"));
  }
  const fs::path authority_path = folder / "ca.crt";
  const fs::path certificate_path = folder / absl::StrCat(RoleName(role), ".crt");
  const fs::path key_path = folder / absl::StrCat(RoleName(role), ".key");

  TlsIdentity identity;
  ABSL_ASSIGN_OR_RETURN(identity.authority, ReadFile(authority_path));
  ABSL_ASSIGN_OR_RETURN(identity.certificate, ReadFile(certificate_path));
  ABSL_ASSIGN_OR_RETURN(identity.key, ReadFile(key_path));

  ABSL_RETURN_IF_ERROR(CheckAuthority(identity.authority, authority_path));
  const std::vector<Certificate> chain = ParseCertificates(identity.certificate);
  if (chain.empty()) return Damaged(certificate_path, "a certificate");
  const PrivateKey key = ParsePrivateKey(identity.key);
  if (key == nullptr) return Damaged(key_path, "an unencrypted private key");
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError(
        absl::StrCat(key_path.string(), " is not the key of ", certificate_path.string(),
                     "; copy both from the same `opjudge certs init` folder"));
  }
  ABSL_RETURN_IF_ERROR(CheckDates(*chain.front(), certificate_path));
  identity.expiry = ToTime(X509_get0_notAfter(chain.front().get()));
  return identity;
}

}  // namespace opjudge
