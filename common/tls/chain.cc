#include "common/tls/chain.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "openssl/err.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

constexpr int kSecurityLevel = 2;
constexpr size_t kMaxNameBytes = 256;

void FreeList(STACK_OF(X509) * list) { sk_X509_free(list); }

// Borrows the certificates.
OpenSslPtr<STACK_OF(X509), FreeList> ListOf(const std::vector<Certificate>& certificates) {
  OpenSslPtr<STACK_OF(X509), FreeList> list(sk_X509_new_null());
  for (const Certificate& certificate : certificates) sk_X509_push(list.get(), certificate.get());
  return list;
}

// Empty if it is not valid text.
std::string Text(const ASN1_STRING* string) {
  unsigned char* utf8 = nullptr;
  const int size = ASN1_STRING_to_UTF8(&utf8, string);
  std::string text(utf8, utf8 + std::max(size, 0));
  OPENSSL_free(utf8);
  ERR_clear_error();
  return text;
}

OpenSslPtr<GENERAL_NAMES, GENERAL_NAMES_free> AlternativeNames(const X509& certificate) {
  return OpenSslPtr<GENERAL_NAMES, GENERAL_NAMES_free>(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
}

std::string FirstAlternativeName(const X509& certificate) {
  const auto names = AlternativeNames(certificate);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS || name->type == GEN_URI || name->type == GEN_EMAIL) {
      return Text(name->d.ia5);
    }
  }
  return "";
}

absl::Status BadName(std::string_view fault) {
  return absl::UnauthenticatedError(absl::StrCat("the client certificate has ", fault,
                                                 "; get one with a single, plain common name"));
}

}  // namespace

Chain VerifyChain(const std::vector<Certificate>& presented,
                  const std::vector<Certificate>& authorities, TlsRole role) {
  const auto offered = ListOf(presented);
  const auto trusted = ListOf(authorities);
  const OpenSslPtr<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  if (presented.empty() ||
      X509_STORE_CTX_init(check.get(), nullptr, presented.front().get(), offered.get()) != 1) {
    return {};
  }
  X509_STORE_CTX_set0_trusted_stack(check.get(), trusted.get());
  X509_STORE_CTX_set_default(check.get(), role == TlsRole::kServer ? "ssl_server" : "ssl_client");
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check.get()), kSecurityLevel);
  if (X509_verify_cert(check.get()) != 1) {
    ERR_clear_error();
    const int error = X509_STORE_CTX_get_error(check.get());
    return {.error = error == X509_V_OK ? X509_V_ERR_UNSPECIFIED : error};
  }
  Chain chain{.error = X509_V_OK, .expiry = absl::InfiniteFuture()};
  const STACK_OF(X509)* found = X509_STORE_CTX_get0_chain(check.get());
  for (int i = 0; i < sk_X509_num(found); ++i) {
    X509* link = sk_X509_value(found, i);
    X509_up_ref(link);
    chain.certificates.emplace_back(link);
    chain.expiry = std::min(chain.expiry, Expiry(*link));
  }
  return chain;
}

std::string_view RenewalCure(TlsRole role) {
  return role == TlsRole::kServer ? "renew it with `opjudge certs issue --server`"
                                  : "have it renewed with `opjudge certs issue NAME`";
}

bool IsSignedBy(X509& certificate, X509& issuer) {
  const bool is_signed = X509_check_issued(&issuer, &certificate) == X509_V_OK &&
                         X509_verify(&certificate, X509_get0_pubkey(&issuer)) == 1;
  ERR_clear_error();
  return is_signed;
}

bool HasControlCharacter(std::string_view utf8) {
  const auto is_c1 = [](char lead, unsigned char next) { return lead == '\xC2' && next < 0xA0; };
  return std::ranges::any_of(utf8, absl::ascii_iscntrl) ||
         std::ranges::adjacent_find(utf8, is_c1) != utf8.end();
}

absl::StatusOr<std::string> CertificateName(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0) {
    return BadName("several common names");
  }
  std::string name = index < 0
                         ? FirstAlternativeName(certificate)
                         : Text(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  if (name.empty()) return BadName("no name");
  if (HasControlCharacter(name)) return BadName("a control character in its name");
  if (name.size() > kMaxNameBytes) {
    return BadName(absl::StrCat("a name of more than ", kMaxNameBytes, " bytes"));
  }
  return name;
}

std::vector<std::string> CertificateHosts(const X509& certificate) {
  std::vector<std::string> hosts;
  const auto names = AlternativeNames(certificate);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS) hosts.push_back(Text(name->d.dNSName));
    if (name->type != GEN_IPADD) continue;
    const size_t size = ASN1_STRING_length(name->d.ip);
    if (size != sizeof(in_addr) && size != sizeof(in6_addr)) continue;
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6, ASN1_STRING_get0_data(name->d.ip),
              text.data(), text.size());
    hosts.emplace_back(text.data());
  }
  return hosts;
}

}  // namespace opjudge
