#include "common/tls/pem.h"

#include <ctime>

#include "openssl/bn.h"
#include "openssl/err.h"
#include "openssl/pem.h"

namespace opjudge {
namespace {

using Bio = OpenSslPtr<BIO, BIO_free>;

Bio Reader(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

std::string Contents(const Bio& bio) {
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

// Without such a callback, OpenSSL would ask on the terminal.
int GivePassphrase(char* buffer, int size, int /*writing*/, void* passphrase) {
  if (passphrase == nullptr) return -1;
  return static_cast<int>(static_cast<std::string_view*>(passphrase)->copy(buffer, size));
}

template <typename Owner, auto Read>
std::vector<Owner> ParseAll(std::string_view pem) {
  std::vector<Owner> all;
  const Bio bio = Reader(pem);
  while (auto* next = Read(bio.get(), nullptr, GivePassphrase, nullptr)) all.emplace_back(next);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) all.clear();
  ERR_clear_error();
  return all;
}

}  // namespace

std::vector<Certificate> ParseCertificates(std::string_view pem) {
  return ParseAll<Certificate, PEM_read_bio_X509>(pem);
}

std::vector<Crl> ParseCrls(std::string_view text) {
  std::vector<Crl> lists = ParseAll<Crl, PEM_read_bio_X509_CRL>(text);
  if (!lists.empty()) return lists;
  const Bio bio = Reader(text);
  while (X509_CRL* next = d2i_X509_CRL_bio(bio.get(), nullptr)) {
    lists.emplace_back(next);
    if (BIO_eof(bio.get())) return lists;
  }
  ERR_clear_error();
  return {};
}

PrivateKey ParsePrivateKey(std::string_view pem, std::string_view passphrase) {
  PrivateKey key(PEM_read_bio_PrivateKey(Reader(pem).get(), nullptr, GivePassphrase, &passphrase));
  ERR_clear_error();
  return key;
}

bool IsEncrypted(std::string_view key_pem) {
  // PKCS #8's label, and the header of OpenSSL's older format.
  return key_pem.contains("-----BEGIN " PEM_STRING_PKCS8) ||
         key_pem.contains("Proc-Type: 4,ENCRYPTED");
}

bool IsKeyOf(const EVP_PKEY& key, const X509& certificate) {
  const bool fits = X509_check_private_key(&certificate, &key) == 1;
  ERR_clear_error();
  return fits;
}

std::string ToPem(const X509& certificate) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(bio.get(), &certificate);
  return Contents(bio);
}

std::string ToPem(const X509_CRL& list) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509_CRL(bio.get(), &list);
  return Contents(bio);
}

std::string ToPem(const EVP_PKEY& key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(bio.get(), &key, nullptr, nullptr, 0, nullptr, nullptr);
  return Contents(bio);
}

std::string ToHex(const ASN1_INTEGER* serial) {
  const Bio bio(BIO_new(BIO_s_mem()));
  BN_print(bio.get(), OpenSslPtr<BIGNUM, BN_free>(ASN1_INTEGER_to_BN(serial, nullptr)).get());
  return Contents(bio);
}

absl::Time Expiry(const X509& certificate) { return ToTime(X509_get0_notAfter(&certificate)); }

std::string FormatDate(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone());
}

absl::Time ToTime(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FromTM(parts, absl::UTCTimeZone());
}

std::string TakeOpenSslError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace opjudge
