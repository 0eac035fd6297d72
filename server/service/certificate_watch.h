#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"
#include "common/tls/revocations.h"
#include "common/tls/tls_folder.h"
#include "server/service/client_trust.h"

namespace opjudge {

// Follows a server's certificate folder, and logs what happens to it. For one thread at a time.
class CertificateWatch {
 public:
  // Fails on a CRL that it cannot use, as it then does not know who is revoked. See Gate::Open.
  static absl::StatusOr<CertificateWatch> Open(const TlsOptions& options, std::string revoked);

  // Takes up what has changed and is sound, and keeps the last good state of the rest. Returns
  // whether the identity is new.
  bool Refresh();

  const TlsIdentity& identity() const { return folder_.identity(); }
  // Another object after each change.
  const std::shared_ptr<const ClientTrust>& trust() const { return trust_; }

 private:
  CertificateWatch(TlsFolder folder, std::filesystem::path crl, std::string revoked)
      : folder_(std::move(folder)), crl_(std::move(crl)), revoked_(std::move(revoked)) {}

  absl::Status ReadCrl();
  absl::Status SaveRevocations();
  void Warn(bool is_new_identity);

  TlsFolder folder_;
  std::filesystem::path crl_;
  std::string revoked_;
  std::shared_ptr<const ClientTrust> trust_;

  // The text that was last examined, and what came of it.
  std::optional<std::string> crl_text_;
  absl::Status crl_status_;
  bool had_crl_ = false;
  size_t saved_ = 0;

  // The last of each that was logged.
  absl::Status identity_error_;
  absl::Status crl_error_;
  absl::Status save_error_;
  absl::Time next_warning_ = absl::InfinitePast();
};

}  // namespace opjudge
