#include "common/tls/revocations.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "openssl/err.h"
#include "openssl/sha.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

std::string KeyDigest(const X509& issuer) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  X509_pubkey_digest(&issuer, EVP_sha256(), digest.data(), nullptr);
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

std::string Entry(std::string_view key_digest, const ASN1_INTEGER* serial) {
  return absl::StrCat(key_digest, " ", ToHex(serial));
}

bool IsEntry(std::string_view line) {
  const auto is_hex = [](std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, absl::ascii_isxdigit);
  };
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
  return words.size() == 2 && words[0].size() == size_t{2} * SHA256_DIGEST_LENGTH &&
         is_hex(words[0]) && is_hex(absl::StripPrefix(words[1], "-"));
}

}  // namespace

bool IsSignedBy(X509_CRL& list, X509& issuer) {
  const bool is_signed =
      X509_NAME_cmp(X509_CRL_get_issuer(&list), X509_get_subject_name(&issuer)) == 0 &&
      X509_CRL_verify(&list, X509_get0_pubkey(&issuer)) == 1;
  ERR_clear_error();
  return is_signed;
}

absl::StatusOr<Revocations> Revocations::FromText(std::string_view text,
                                                  const std::filesystem::path& path) {
  Revocations revocations;
  text = absl::StripPrefix(text, "\xEF\xBB\xBF");
  for (const std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    if (line.empty()) continue;
    if (!IsEntry(line)) {
      return absl::DataLossError(absl::StrCat(path.string(), " is damaged; check that ", kCrlFile,
                                              " lists every revoked certificate, then remove it"));
    }
    revocations.entries_.emplace(line);
  }
  return revocations;
}

std::string Revocations::ToText() const {
  std::string text;
  for (const std::string& entry : entries_) absl::StrAppend(&text, entry, "\n");
  return text;
}

absl::Status Revocations::Add(std::string_view text, const std::filesystem::path& path,
                              const std::vector<Certificate>& authorities) {
  const std::vector<Crl> lists = ParseCrls(text);
  if (lists.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        path.string(), " is not a CRL in PEM or DER format; copy it again from the authority"));
  }
  std::set<std::string> listed;
  for (const Crl& list : lists) {
    const auto signer = std::ranges::find_if(
        authorities, [&](const Certificate& authority) { return IsSignedBy(*list, *authority); });
    if (signer == authorities.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), " is not signed by an authority in ca.crt; copy it again ",
                       "from the authority, or add its signer's certificate to ca.crt"));
    }
    const std::string key_digest = KeyDigest(**signer);
    const STACK_OF(X509_REVOKED)* revoked = X509_CRL_get_REVOKED(list.get());
    for (int i = 0; i < sk_X509_REVOKED_num(revoked); ++i) {
      listed.insert(
          Entry(key_digest, X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(revoked, i))));
    }
  }
  entries_.merge(listed);
  return absl::OkStatus();
}

bool Revocations::Contains(const X509& certificate, const X509& issuer) const {
  return entries_.contains(Entry(KeyDigest(issuer), X509_get0_serialNumber(&certificate)));
}

}  // namespace opjudge
