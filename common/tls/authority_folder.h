#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/file_descriptor.h"
#include "common/tls/authority.h"
#include "common/tls/identity.h"
#include "common/tls/pem.h"

namespace opjudge {

// The folder that holds ca.key. Its subfolder `issued` has each client's certificate as SERIAL.crt,
// and an empty SERIAL.revoked beside it once it is revoked, so ca.crl can always be made again.
// One object at a time, in any process, has a folder open.
class AuthorityFolder {
 public:
  struct Issued {
    absl::Time expiry;
    bool kept_key = false;
  };

  // May ask for a passphrase on the terminal.
  static absl::StatusOr<AuthorityFolder> Open(const TlsOptions& options);

  // Makes `out` a folder for --tls. If it is one already it keeps its key, unless that was revoked,
  // so that a renewal replaces a single file.
  absl::StatusOr<Issued> Issue(CertificateRequest request, const std::filesystem::path& out);

  // Lists in ca.crl every client certificate of that name so far, and returns their number.
  absl::StatusOr<int> Revoke(const std::string& name);

 private:
  AuthorityFolder(std::filesystem::path folder, Authority authority, FileDescriptor lock)
      : folder_(std::move(folder)), authority_(std::move(authority)), lock_(std::move(lock)) {}

  // Null if there is no such file.
  absl::StatusOr<Certificate> CertificateToReplace(const std::filesystem::path& path,
                                                   const CertificateRequest& request) const;
  absl::StatusOr<bool> MayKeepKey(X509& certificate, const std::filesystem::path& key) const;
  // Does nothing unless `pem` is a certificate from this authority.
  absl::Status Record(const std::string& pem) const;
  absl::StatusOr<std::vector<Certificate>> Records() const;
  bool IsMarkedRevoked(const X509& certificate) const;

  std::filesystem::path folder_;
  Authority authority_;
  FileDescriptor lock_;
};

}  // namespace opjudge
