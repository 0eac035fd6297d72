#include "common/tls/authority_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/passphrase.h"
#include "common/tls/revocations.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

constexpr char kRecords[] = "issued";
constexpr size_t kMaxNamesListed = 20;

fs::path RecordPath(const fs::path& folder, const X509& certificate, const char* extension) {
  return folder / kRecords / (ToHex(X509_get0_serialNumber(&certificate)) + extension);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

absl::StatusOr<FileDescriptor> Lock(const fs::path& records) {
  std::error_code error;
  fs::create_directory(records, error);
  if (error) return CannotWrite(records, error.value());
  // A file that is open for writing, as NFS locks no other.
  FileDescriptor lock(open((records / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock.valid() || TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)) != 0) {
    const int cause = errno;
    return CannotWrite(records / "lock", cause);
  }
  return lock;
}

absl::Status NoSuchName(const std::string& name, const std::set<std::string>& names) {
  std::vector<std::string> listed;
  for (const std::string& known : names) {
    listed.push_back(listed.size() < kMaxNamesListed ? absl::StrCat("'", known, "'") : "...");
    if (listed.size() > kMaxNamesListed) break;
  }
  return absl::NotFoundError(absl::StrCat(
      "this authority has no record of a certificate named '", name, "'; ",
      listed.empty() ? "" : absl::StrCat("name one of ", absl::StrJoin(listed, ", "), ", or "),
      "copy the certificate into the folder `issued`"));
}

}  // namespace

absl::Status WriteTlsIdentity(const fs::path& folder, TlsRole role, const TlsIdentity& identity) {
  return WriteNewFiles({{folder / "ca.crt", identity.authority},
                        {folder / absl::StrCat(RoleName(role), ".crt"), identity.certificate},
                        {folder / absl::StrCat(RoleName(role), ".key"), identity.key}});
}

absl::Status InitTlsFolder(const fs::path& folder, const std::vector<std::string>& hosts) {
  ABSL_ASSIGN_OR_RETURN(const Authority authority, Authority::Create());
  ABSL_ASSIGN_OR_RETURN(const TlsIdentity server,
                        authority.Issue({.role = TlsRole::kServer, .hosts = hosts}));
  ABSL_ASSIGN_OR_RETURN(const TlsIdentity client, authority.Issue({.role = TlsRole::kClient}));
  const fs::path record = RecordPath(folder, *ParseCertificates(client.certificate)[0], ".crt");
  return WriteNewFiles({{folder / "ca.crt", authority.certificate()},
                        {folder / "ca.key", authority.key()},
                        {folder / "server.crt", server.certificate},
                        {folder / "server.key", server.key},
                        {folder / "client.crt", client.certificate},
                        {folder / "client.key", client.key},
                        {record, client.certificate}});
}

absl::StatusOr<AuthorityFolder> AuthorityFolder::Open(const TlsOptions& options) {
  constexpr std::string_view kCure = "give --tls the folder that `opjudge certs init` wrote";
  const fs::path folder = options.folder;
  ABSL_ASSIGN_OR_RETURN(std::string certificates, ReadTlsFile(folder / "ca.crt", kCure));
  ABSL_ASSIGN_OR_RETURN(const std::string locked_key, ReadTlsFile(folder / "ca.key", kCure));
  ABSL_ASSIGN_OR_RETURN(Passphrase passphrase, Passphrase::From(options.passphrase_file));
  ABSL_ASSIGN_OR_RETURN(const PrivateKey key, passphrase.Unlock(locked_key, folder / "ca.key"));
  ABSL_ASSIGN_OR_RETURN(Authority authority, Authority::From(std::move(certificates), ToPem(*key)));
  ABSL_ASSIGN_OR_RETURN(FileDescriptor lock, Lock(folder / kRecords));

  AuthorityFolder opened(folder, std::move(authority), std::move(lock));
  // Whatever put it there, it must remain revocable after a renewal has replaced it.
  ABSL_ASSIGN_OR_RETURN(const std::string client, ReadTlsFileIfAny(folder / "client.crt"));
  ABSL_RETURN_IF_ERROR(opened.Record(client));
  return opened;
}

absl::StatusOr<AuthorityFolder::Issued> AuthorityFolder::Issue(CertificateRequest request,
                                                               const fs::path& out) {
  const fs::path certificate_path = out / absl::StrCat(RoleName(request.role), ".crt");
  const fs::path key_path = out / absl::StrCat(RoleName(request.role), ".key");
  ABSL_ASSIGN_OR_RETURN(const Certificate old, CertificateToReplace(certificate_path, request));
  ABSL_ASSIGN_OR_RETURN(const std::string old_authority, ReadTlsFileIfAny(out / "ca.crt"));
  if (old == nullptr &&
      (Exists(key_path) || (!old_authority.empty() && old_authority != authority_.certificate()))) {
    return absl::AlreadyExistsError(absl::StrCat(
        out.string(), " holds a key or an authority that would be lost; choose another --out"));
  }
  bool keeps_key = false;
  if (old != nullptr) {
    ABSL_ASSIGN_OR_RETURN(keeps_key, MayKeepKey(*old, key_path));
    if (keeps_key) request.public_key = X509_get0_pubkey(old.get());
  }
  ABSL_ASSIGN_OR_RETURN(const TlsIdentity made, authority_.Issue(request));

  // First, so that no certificate is ever in use that `Revoke` does not know.
  if (request.role == TlsRole::kClient) {
    if (old != nullptr) {
      ABSL_RETURN_IF_ERROR(Record(ToPem(*old)));
    }
    ABSL_RETURN_IF_ERROR(Record(made.certificate));
  } else if (Exists(folder_ / kCrlFile)) {
    ABSL_ASSIGN_OR_RETURN(const std::string list, ReadTlsFileIfAny(folder_ / kCrlFile));
    if (!Exists(out / kCrlFile)) {
      ABSL_RETURN_IF_ERROR(ReplaceFile(out / kCrlFile, list));
    }
  }
  if (old_authority != made.authority) {
    ABSL_RETURN_IF_ERROR(ReplaceFile(out / "ca.crt", made.authority));
  }
  // In this order, a command that was cut short leaves what the next one completes.
  if (!keeps_key) unlink(key_path.c_str());
  ABSL_RETURN_IF_ERROR(ReplaceFile(certificate_path, made.certificate));
  if (!keeps_key) {
    ABSL_RETURN_IF_ERROR(ReplaceFile(key_path, made.key));
  }
  return Issued{.expiry = made.expiry, .kept_key = keeps_key};
}

absl::StatusOr<int> AuthorityFolder::Revoke(const std::string& name) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Certificate> records, Records());
  std::set<std::string> names;
  std::vector<Certificate> revoked;
  std::set<fs::path> marks;
  for (Certificate& record : records) {
    const absl::StatusOr<std::string> holder = CertificateName(*record);
    if (holder.ok()) names.insert(*holder);
    const bool is_named = holder.ok() && *holder == name;
    if (is_named) marks.insert(RecordPath(folder_, *record, ".revoked"));
    if (is_named || IsMarkedRevoked(*record)) revoked.push_back(std::move(record));
  }
  if (marks.empty()) return NoSuchName(name, names);

  ABSL_ASSIGN_OR_RETURN(const std::string earlier, ReadTlsFileIfAny(folder_ / kCrlFile));
  ABSL_ASSIGN_OR_RETURN(const std::string lists, authority_.Revoke(revoked, earlier));
  for (const fs::path& mark : marks) ABSL_RETURN_IF_ERROR(ReplaceFile(mark, ""));
  ABSL_RETURN_IF_ERROR(ReplaceFile(folder_ / kCrlFile, lists));
  return static_cast<int>(marks.size());
}

absl::StatusOr<Certificate> AuthorityFolder::CertificateToReplace(
    const fs::path& path, const CertificateRequest& request) const {
  if (!Exists(path)) return nullptr;
  ABSL_ASSIGN_OR_RETURN(const std::string pem, ReadTlsFileIfAny(path));
  std::vector<Certificate> old = ParseCertificates(pem);
  const auto signed_it = [&](const Certificate& issuer) { return IsSignedBy(*old[0], *issuer); };
  if (old.empty() || std::ranges::none_of(ParseCertificates(authority_.certificate()), signed_it)) {
    return absl::AlreadyExistsError(absl::StrCat(
        path.string(),
        " is not from this authority; remove it and its key, or choose another --out"));
  }
  const std::string holder = CertificateName(*old[0]).value_or("");
  if (request.role == TlsRole::kClient && holder != request.name) {
    return absl::AlreadyExistsError(absl::StrCat(path.string(), " is the certificate of '", holder,
                                                 "'; give that name, or choose another --out"));
  }
  return std::move(old[0]);
}

absl::StatusOr<bool> AuthorityFolder::MayKeepKey(X509& certificate, const fs::path& key) const {
  ABSL_ASSIGN_OR_RETURN(const std::string pem, ReadTlsFileIfAny(key));
  const PrivateKey plain = ParsePrivateKey(pem);
  const bool fits = plain != nullptr ? IsKeyOf(*plain, certificate) : IsEncrypted(pem);
  const Certificate signer = authority_.signer();
  if (!fits || !IsSignedBy(certificate, *signer) || IsMarkedRevoked(certificate)) return false;
  // Another tool may have revoked it.
  ABSL_ASSIGN_OR_RETURN(const std::string lists, ReadTlsFileIfAny(folder_ / kCrlFile));
  Revocations revocations;
  if (!lists.empty()) {
    ABSL_RETURN_IF_ERROR(
        revocations.Add(lists, folder_ / kCrlFile, ParseCertificates(authority_.certificate())));
  }
  return !revocations.Contains(certificate, *signer);
}

absl::Status AuthorityFolder::Record(const std::string& pem) const {
  const std::vector<Certificate> chain = ParseCertificates(pem);
  if (chain.empty() || !IsSignedBy(*chain[0], *authority_.signer())) return absl::OkStatus();
  const fs::path path = RecordPath(folder_, *chain[0], ".crt");
  return Exists(path) ? absl::OkStatus() : ReplaceFile(path, ToPem(*chain[0]));
}

absl::StatusOr<std::vector<Certificate>> AuthorityFolder::Records() const {
  const Certificate signer = authority_.signer();
  std::vector<Certificate> records;
  for (const fs::path& path : fs::directory_iterator(folder_ / kRecords)) {
    if (path.extension() != ".crt" && path.extension() != ".pem") continue;
    ABSL_ASSIGN_OR_RETURN(const std::string pem, ReadTlsFileIfAny(path));
    std::vector<Certificate> chain = ParseCertificates(pem);
    if (chain.empty()) {
      return absl::DataLossError(absl::StrCat(
          path.string(), " is not a certificate in PEM format; restore it, or remove it"));
    }
    if (IsSignedBy(*chain[0], *signer)) records.push_back(std::move(chain[0]));
  }
  return records;
}

bool AuthorityFolder::IsMarkedRevoked(const X509& certificate) const {
  return Exists(RecordPath(folder_, certificate, ".revoked"));
}

}  // namespace opjudge
