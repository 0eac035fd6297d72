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
#include "common/tls/pem.h"
#include "openssl/bn.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

struct Template {
  std::string name;
  absl::Time not_before;
  absl::Time not_after;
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
         add(NID_subject_key_identifier, "hash") && add(NID_authority_key_identifier, "keyid") &&
         std::ranges::all_of(wanted.extensions, [&](const auto& extension) {
           return add(extension.first, extension.second.c_str());
         });
}

// Without an issuer, the certificate signs itself.
absl::StatusOr<Credential> Sign(const Template& wanted, const Credential* issuer) {
  Credential made{Certificate(X509_new()), PrivateKey(EVP_EC_gen("P-256"))};
  const Credential& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();
  if (certificate == nullptr || made.key == nullptr ||
      !X509_set_pubkey(certificate, made.key.get()) ||
      !Fill(certificate, wanted, signer.certificate.get()) ||
      X509_sign(certificate, signer.key.get(), EVP_sha256()) <= 0) {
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

absl::StatusOr<TlsIdentity> Authority::Issue(const CertificateRequest& request) const {
  Template wanted{
      .name = absl::StrCat("opjudge ", RoleName(request.role)),
      .not_before = request.not_before,
      .not_after = request.not_after,
      .extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                     {NID_key_usage, "critical,digitalSignature"},
                     {NID_ext_key_usage, absl::StrCat(RoleName(request.role), "Auth")}}};
  if (!request.hosts.empty()) {
    ABSL_ASSIGN_OR_RETURN(std::string names, AlternativeNames(request.hosts));
    wanted.extensions.emplace_back(NID_subject_alt_name, std::move(names));
  }
  const Credential root{std::move(ParseCertificates(certificate_).front()), ParsePrivateKey(key_)};
  ABSL_ASSIGN_OR_RETURN(const Credential leaf, Sign(wanted, &root));
  return TlsIdentity{certificate_, ToPem(*leaf.certificate), ToPem(*leaf.key)};
}

}  // namespace opjudge
