#include "common/tls/authority.h"

#include <algorithm>
#include <string_view>

#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/tls/chain.h"
#include "common/tls/pem.h"
#include "openssl/bn.h"
#include "openssl/err.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

struct Template {
  std::string name;
  absl::Time not_before;
  absl::Time not_after;
  EVP_PKEY* public_key = nullptr;
  // Each in the syntax of OpenSSL's configuration files.
  std::vector<std::pair<int, std::string>> extensions;
};

struct Credential {
  Certificate certificate;
  PrivateKey key;
};

bool IsDnsName(std::string_view name) {
  absl::ConsumePrefix(&name, "*.");
  const auto is_label = [](std::string_view label) {
    return !label.empty() && label.size() <= 63 && std::ranges::all_of(label, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_';
    });
  };
  const std::vector<std::string_view> labels = absl::StrSplit(name, '.');
  return name.size() <= 253 && std::ranges::all_of(labels, is_label);
}

bool IsIpAddress(const std::string& host) {
  using Octets = OpenSslPtr<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>;
  return host.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos &&
         Octets(a2i_IPADDRESS(host.c_str())) != nullptr;
}

absl::StatusOr<std::string> AlternativeNames(const std::vector<std::string>& hosts) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    const bool is_address = IsIpAddress(host);
    if (!is_address && !IsDnsName(host)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", host, "' is neither a host name nor an IP address; give one such as ",
                       "judge.example.com or 192.0.2.7, without a port"));
    }
    names.push_back(absl::StrCat(is_address ? "IP:" : "DNS:", host));
  }
  return absl::StrJoin(names, ",");
}

absl::Status CheckName(const std::string& name) {
  // This fails on what is not UTF-8, or too long for a common name.
  const OpenSslPtr<ASN1_STRING, ASN1_STRING_free> encoded(
      ASN1_STRING_set_by_NID(nullptr, reinterpret_cast<const unsigned char*>(name.c_str()), -1,
                             MBSTRING_UTF8, NID_commonName));
  ERR_clear_error();
  if (encoded != nullptr && !HasControlCharacter(name) &&
      absl::StripAsciiWhitespace(name) == name) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", name,
                   "' cannot name a certificate; use at most 64 printable characters, with no "
                   "space at either end"));
}

bool SetRandomSerial(X509* certificate) {
  const OpenSslPtr<BIGNUM, BN_free> serial(BN_new());
  return BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool Fill(X509* certificate, const Template& wanted, X509* issuer) {
  const auto* name = reinterpret_cast<const unsigned char*>(wanted.name.c_str());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const auto add = [&](int id, const char* value) {
    const OpenSslPtr<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value));
    return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
  };
  return X509_set_version(certificate, X509_VERSION_3) && SetRandomSerial(certificate) &&
         X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                    MBSTRING_UTF8, name, -1, -1, 0) &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
         ASN1_TIME_set(X509_getm_notBefore(certificate), absl::ToTimeT(wanted.not_before)) &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), absl::ToTimeT(wanted.not_after)) &&
         add(NID_subject_key_identifier, "hash") &&
         add(NID_authority_key_identifier, "keyid,issuer") &&
         std::ranges::all_of(wanted.extensions, [&](const auto& extension) {
           return add(extension.first, extension.second.c_str());
         });
}

// Without an issuer, the certificate signs itself. The digest is the one that suits the key.
absl::StatusOr<Credential> Sign(const Template& wanted, const Credential* issuer) {
  Credential made{.certificate = Certificate(X509_new())};
  if (wanted.public_key == nullptr) made.key.reset(EVP_EC_gen("P-256"));
  EVP_PKEY* public_key = wanted.public_key != nullptr ? wanted.public_key : made.key.get();
  const Credential& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();
  if (certificate == nullptr || public_key == nullptr ||
      !X509_set_pubkey(certificate, public_key) ||
      !Fill(certificate, wanted, signer.certificate.get()) ||
      X509_sign(certificate, signer.key.get(), /*md=*/nullptr) <= 0) {
    return absl::InternalError(absl::StrCat("cannot make a certificate: ", TakeOpenSslError(),
                                            "; check that OpenSSL's settings allow P-256"));
  }
  return made;
}

}  // namespace

absl::StatusOr<Authority> Authority::Create() {
  // A name of its own tells this authority from another in logs and in a bundle.
  const auto suffix = absl::Uniform<uint32_t>(absl::BitGen());
  const Template wanted{
      .name = absl::StrCat("opjudge authority ", absl::Hex(suffix, absl::kZeroPad8)),
      .not_before = absl::Now() - kClockSkew,
      .not_after = absl::Now() + kAuthorityLifetime,
      .extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                     {NID_key_usage, "critical,keyCertSign,cRLSign"}}};
  ABSL_ASSIGN_OR_RETURN(const Credential root, Sign(wanted, nullptr));
  return Authority(ToPem(*root.certificate), ToPem(*root.key));
}

absl::StatusOr<Authority> Authority::From(std::string certificates, std::string key) {
  Authority authority(std::move(certificates), std::move(key));
  if (authority.signer() != nullptr) return authority;
  return absl::InvalidArgumentError(
      "ca.key is not the key of an authority in ca.crt; copy both from the same folder");
}

Certificate Authority::signer() const {
  const PrivateKey key = ParsePrivateKey(key_);
  Certificate latest;
  for (Certificate& one : ParseCertificates(certificate_)) {
    if (key == nullptr || X509_check_ca(one.get()) == 0 || !IsKeyOf(*key, *one)) continue;
    if (latest == nullptr || Expiry(*one) > Expiry(*latest)) latest = std::move(one);
  }
  return latest;
}

absl::StatusOr<TlsIdentity> Authority::Issue(const CertificateRequest& request) const {
  const Credential issuer{signer(), ParsePrivateKey(key_)};
  const absl::Time last = Expiry(*issuer.certificate);
  if (last < absl::Now()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the authority expired on ", FormatDate(last),
                     "; make a new one with `opjudge certs init`"));
  }
  Template wanted{
      .name =
          request.name.empty() ? absl::StrCat("opjudge ", RoleName(request.role)) : request.name,
      .not_before = request.not_before,
      .not_after = std::min(request.not_after, last),
      .public_key = request.public_key,
      .extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                     {NID_key_usage, "critical,digitalSignature"},
                     {NID_ext_key_usage, absl::StrCat(RoleName(request.role), "Auth")}}};
  ABSL_RETURN_IF_ERROR(CheckName(wanted.name));
  if (!request.hosts.empty()) {
    ABSL_ASSIGN_OR_RETURN(std::string names, AlternativeNames(request.hosts));
    wanted.extensions.emplace_back(NID_subject_alt_name, std::move(names));
  }
  ABSL_ASSIGN_OR_RETURN(const Credential leaf, Sign(wanted, &issuer));
  const bool is_root = IsSignedBy(*issuer.certificate, *issuer.certificate);
  return TlsIdentity{
      .authority = certificate_,
      .certificate = ToPem(*leaf.certificate) + (is_root ? "" : ToPem(*issuer.certificate)),
      .key = leaf.key != nullptr ? ToPem(*leaf.key) : "",
      .expiry = Expiry(*leaf.certificate)};
}

}  // namespace opjudge
