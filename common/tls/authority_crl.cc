// The part of authority.h that signs CRLs.
#include <algorithm>
#include <cstdint>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/tls/authority.h"
#include "common/tls/revocations.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

using Integer = OpenSslPtr<ASN1_INTEGER, ASN1_INTEGER_free>;

// Counts from the clock, so that it still grows after the last list was lost.
Integer NextNumber(const std::vector<Crl>& earlier) {
  auto next = static_cast<uint64_t>(absl::ToUnixSeconds(absl::Now()));
  for (const Crl& list : earlier) {
    const Integer number(static_cast<ASN1_INTEGER*>(
        X509_CRL_get_ext_d2i(list.get(), NID_crl_number, nullptr, nullptr)));
    if (uint64_t last = 0; number != nullptr && ASN1_INTEGER_get_uint64(&last, number.get()) == 1) {
      next = std::max(next, last + 1);
    }
  }
  Integer number(ASN1_INTEGER_new());
  ASN1_INTEGER_set_uint64(number.get(), next);
  return number;
}

bool AddEntries(X509_CRL* list, const std::vector<Crl>& earlier,
                const std::vector<Certificate>& revoked, ASN1_TIME* now) {
  std::set<std::string> serials;
  for (const Crl& old : earlier) {
    const STACK_OF(X509_REVOKED)* entries = X509_CRL_get_REVOKED(old.get());
    for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
      const X509_REVOKED* entry = sk_X509_REVOKED_value(entries, i);
      if (!serials.insert(ToHex(X509_REVOKED_get0_serialNumber(entry))).second) continue;
      X509_REVOKED* copy = X509_REVOKED_dup(entry);
      if (copy == nullptr || !X509_CRL_add0_revoked(list, copy)) return false;
    }
  }
  return std::ranges::all_of(revoked, [&](const Certificate& certificate) {
    ASN1_INTEGER* serial = X509_get_serialNumber(certificate.get());
    if (!serials.insert(ToHex(serial)).second) return true;
    OpenSslPtr<X509_REVOKED, X509_REVOKED_free> entry(X509_REVOKED_new());
    return X509_REVOKED_set_serialNumber(entry.get(), serial) &&
           X509_REVOKED_set_revocationDate(entry.get(), now) &&
           X509_CRL_add0_revoked(list, entry.release());
  });
}

}  // namespace

absl::StatusOr<std::string> Authority::Revoke(const std::vector<Certificate>& revoked,
                                              std::string_view earlier) const {
  if (!earlier.empty() &&
      !Revocations().Add(earlier, kCrlFile, ParseCertificates(certificate_)).ok()) {
    return absl::DataLossError(
        absl::StrCat(kCrlFile, " is damaged, or not signed by an authority in ca.crt; remove it, ",
                     "and this command lists again all that it has ever revoked"));
  }
  const Certificate issuer = signer();
  std::vector<Crl> own;
  std::string others;
  for (Crl& list : ParseCrls(earlier)) {
    if (IsSignedBy(*list, *issuer)) {
      own.push_back(std::move(list));
    } else {
      others += ToPem(*list);
    }
  }

  const Crl made(X509_CRL_new());
  X509_CRL* list = made.get();
  const OpenSslPtr<ASN1_TIME, ASN1_TIME_free> now(
      ASN1_TIME_set(nullptr, absl::ToTimeT(absl::Now())));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer.get(), nullptr, nullptr, list, 0);
  const OpenSslPtr<X509_EXTENSION, X509_EXTENSION_free> key_id(
      X509V3_EXT_conf_nid(nullptr, &context, NID_authority_key_identifier, "keyid,issuer"));
  // Nothing signs a list on a schedule, so each holds for as long as the authority does.
  if (key_id == nullptr || !X509_CRL_set_version(list, X509_CRL_VERSION_2) ||
      !X509_CRL_set_issuer_name(list, X509_get_subject_name(issuer.get())) ||
      !X509_CRL_set1_lastUpdate(list, now.get()) ||
      !X509_CRL_set1_nextUpdate(list, X509_get0_notAfter(issuer.get())) ||
      !X509_CRL_add_ext(list, key_id.get(), -1) ||
      X509_CRL_add1_ext_i2d(list, NID_crl_number, NextNumber(own).get(), 0, 0) != 1 ||
      !AddEntries(list, own, revoked, now.get()) || !X509_CRL_sort(list) ||
      X509_CRL_sign(list, ParsePrivateKey(key_).get(), /*md=*/nullptr) <= 0) {
    return absl::InternalError(absl::StrCat("cannot make a CRL: ", TakeOpenSslError(),
                                            "; check that OpenSSL's settings allow ca.key"));
  }
  return ToPem(*list) + others;
}

}  // namespace opjudge
