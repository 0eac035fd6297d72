#include "common/tls/tls_folder.h"

#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/pem.h"

namespace opjudge {

namespace fs = std::filesystem;

absl::StatusOr<TlsFolder> TlsFolder::Open(const TlsOptions& options, TlsRole role) {
  ABSL_ASSIGN_OR_RETURN(Passphrase passphrase, Passphrase::From(options.passphrase_file));
  TlsFolder folder(options.folder, role, std::move(passphrase));
  ABSL_RETURN_IF_ERROR(folder.Reload().status());
  return folder;
}

absl::StatusOr<bool> TlsFolder::Reload() {
  std::string contents;
  for (const fs::path& path : {folder_ / "ca.crt", OwnFile(".crt"), OwnFile(".key")}) {
    absl::StrAppend(&contents, ReadTlsFileIfAny(path).value_or(""));
  }
  if (contents == contents_) return false;
  ABSL_ASSIGN_OR_RETURN(identity_, LoadTlsIdentity(folder_, role_, &passphrase_));
  contents_ = std::move(contents);
  return true;
}

std::optional<std::string> TlsFolder::ExpiryWarning() const {
  const absl::Duration left = identity_.expiry - absl::Now();
  if (left > kExpiryNotice) return std::nullopt;
  const bool is_own_end = identity_.expiry == Expiry(*ParseCertificates(identity_.certificate)[0]);
  return absl::StrCat(is_own_end ? "" : "the authority of ", OwnFile(".crt").string(),
                      left > absl::ZeroDuration() ? " expires on " : " expired on ",
                      FormatDate(identity_.expiry), "; ",
                      is_own_end ? RenewalCure(role_) : "add a new authority to ca.crt");
}

std::optional<std::string> TlsFolder::KeyWarning() const {
  return ExposedKeyWarning(OwnFile(".key"));
}

fs::path TlsFolder::OwnFile(const char* extension) const {
  return folder_ / absl::StrCat(RoleName(role_), extension);
}

std::optional<std::string> ExposedKeyWarning(const fs::path& key) {
  std::error_code error;
  const fs::perms mode = fs::status(key, error).permissions();
  if (error || (mode & (fs::perms::group_read | fs::perms::others_read)) == fs::perms::none ||
      IsEncrypted(ReadTlsFileIfAny(key).value_or(""))) {
    return std::nullopt;
  }
  return absl::StrCat("other users can read ", key.string(), "; give it the mode 600 with chmod");
}

}  // namespace opjudge
