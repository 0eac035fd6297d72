#include "server/service/client_trust.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/tls/chain.h"

namespace opjudge {
namespace {

constexpr std::string_view kAskOperator =
    "; ask the server's operator for a new one from `opjudge certs issue`";

std::string Explain(int error) {
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return absl::StrCat("has expired; ", RenewalCure(TlsRole::kClient));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "is not valid yet; check the clocks of both hosts";
    case X509_V_ERR_INVALID_PURPOSE:
      return absl::StrCat("is not meant for a client", kAskOperator);
    default:
      return absl::StrCat("is not from an authority that the server trusts (",
                          X509_verify_cert_error_string(error), ")", kAskOperator);
  }
}

}  // namespace

ClientTrust::ClientTrust(const std::string& authorities, Revocations revocations)
    : authorities_(ParseCertificates(authorities)), revocations_(std::move(revocations)) {}

ClientTrust::Decision ClientTrust::Decide(const std::vector<Certificate>& presented) const {
  if (presented.empty()) {
    return {.status = absl::UnauthenticatedError("the client has no certificate; give it --tls")};
  }
  const absl::StatusOr<std::string> name = CertificateName(*presented.front());
  const Chain chain = VerifyChain(presented, authorities_, TlsRole::kClient);
  Decision decision{.status = name.status(),
                    .genuine = chain.error == X509_V_OK,
                    .name = name.value_or(""),
                    .serial = ToHex(X509_get0_serialNumber(presented.front().get())),
                    .expiry = chain.expiry};
  const auto refuse = [&](const auto&... fault) {
    decision.status =
        absl::UnauthenticatedError(absl::StrCat("certificate '", decision.name, "' ", fault...));
    return decision;
  };
  if (!decision.genuine) return refuse(Explain(chain.error));
  for (size_t i = 0; i + 1 < chain.certificates.size(); ++i) {
    if (revocations_.Contains(*chain.certificates[i], *chain.certificates[i + 1])) {
      return refuse(i == 0 ? "was revoked" : "is from an authority that was revoked", kAskOperator);
    }
  }
  return decision;
}

}  // namespace opjudge
