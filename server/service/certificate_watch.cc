#include "server/service/certificate_watch.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/tls/files.h"
#include "common/tls/pem.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

constexpr absl::Duration kWarningInterval = absl::Hours(24);

// One line for as long as the error stays the same.
void LogOnce(std::string_view event, const absl::Status& status, absl::Status& logged) {
  if (!status.ok() && status != logged) Log(event, {{"cause", status.message()}});
  logged = status;
}

}  // namespace

absl::StatusOr<CertificateWatch> CertificateWatch::Open(const TlsOptions& options,
                                                        std::string revoked) {
  ABSL_ASSIGN_OR_RETURN(TlsFolder folder, TlsFolder::Open(options, TlsRole::kServer));
  Revocations remembered;
  if (!revoked.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadTlsFileIfAny(revoked));
    ABSL_ASSIGN_OR_RETURN(remembered, Revocations::FromText(text, revoked));
  }
  CertificateWatch watch(std::move(folder), std::filesystem::path(options.folder) / kCrlFile,
                         std::move(revoked));
  watch.saved_ = remembered.size();
  watch.trust_ = std::make_shared<ClientTrust>(watch.identity().authority, std::move(remembered));
  ABSL_RETURN_IF_ERROR(watch.ReadCrl());
  LogOnce("revocations-not-saved", watch.SaveRevocations(), watch.save_error_);
  watch.Warn(/*is_new_identity=*/true);
  return watch;
}

bool CertificateWatch::Refresh() {
  const absl::StatusOr<bool> reloaded = folder_.Reload();
  LogOnce("certificates-not-reloaded", reloaded.status(), identity_error_);
  const bool is_new_identity = reloaded.value_or(false);
  if (is_new_identity) {
    trust_ = std::make_shared<ClientTrust>(identity().authority, trust_->revocations());
    // Its signer may have come with this ca.crt.
    crl_text_.reset();
    Log("certificates-reloaded", {{"expires", FormatDate(identity().expiry)},
                                  {"authorities", trust_->authorities().size()}});
  }
  LogOnce("crl-not-reloaded", ReadCrl(), crl_error_);
  LogOnce("revocations-not-saved", SaveRevocations(), save_error_);
  Warn(is_new_identity);
  return is_new_identity;
}

absl::Status CertificateWatch::ReadCrl() {
  absl::StatusOr<std::string> text = ReadTlsFile(crl_, "copy it again from the authority");
  if (absl::IsNotFound(text.status()) && !had_crl_) return absl::OkStatus();
  if (!text.ok()) return text.status();
  had_crl_ = true;
  if (*text == crl_text_) return crl_status_;
  crl_text_ = *std::move(text);

  Revocations revocations = trust_->revocations();
  crl_status_ = revocations.Add(*crl_text_, crl_, trust_->authorities());
  if (const size_t added = revocations.size() - trust_->revocations().size(); added > 0) {
    Log("certificates-revoked", {{"new", added}, {"total", revocations.size()}});
    trust_ = std::make_shared<ClientTrust>(identity().authority, std::move(revocations));
  }
  return crl_status_;
}

absl::Status CertificateWatch::SaveRevocations() {
  const Revocations& revocations = trust_->revocations();
  if (revoked_.empty() || saved_ == revocations.size()) return absl::OkStatus();
  const std::string text = revocations.ToText();
  if (text.size() > kMaxTlsFileBytes) {
    saved_ = revocations.size();
    return absl::ResourceExhaustedError(absl::StrCat("there are too many revocations for ",
                                                     revoked_, "; keep ", kCrlFile, " in place"));
  }
  ABSL_RETURN_IF_ERROR(ReplaceFile(revoked_, text));
  saved_ = revocations.size();
  return absl::OkStatus();
}

void CertificateWatch::Warn(bool is_new_identity) {
  if (is_new_identity) {
    if (const auto warning = folder_.KeyWarning()) Log("key-exposed", {{"warning", *warning}});
  } else if (absl::Now() < next_warning_) {
    return;
  }
  if (const auto warning = folder_.ExpiryWarning()) {
    Log("certificate-expiring", {{"warning", *warning}});
    next_warning_ = absl::Now() + kWarningInterval;
  }
}

}  // namespace opjudge
