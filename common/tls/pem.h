// Owners for OpenSSL's objects, and their conversion to and from PEM.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "openssl/evp.h"
#include "openssl/x509.h"

namespace opjudge {

template <auto Free>
struct OpenSslDeleter {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using OpenSslPtr = std::unique_ptr<T, OpenSslDeleter<Free>>;

using Certificate = OpenSslPtr<X509, X509_free>;
using PrivateKey = OpenSslPtr<EVP_PKEY, EVP_PKEY_free>;
using Crl = OpenSslPtr<X509_CRL, X509_CRL_free>;

// The next two give none if one is damaged, as the last is in a file that is half written.
std::vector<Certificate> ParseCertificates(std::string_view pem);
// Also takes lists in DER, which is how authorities publish them.
std::vector<Crl> ParseCrls(std::string_view text);

// Null if it is damaged, or the passphrase does not open it.
PrivateKey ParsePrivateKey(std::string_view pem, std::string_view passphrase = "");
bool IsEncrypted(std::string_view key_pem);
bool IsKeyOf(const EVP_PKEY& key, const X509& certificate);

std::string ToPem(const X509& certificate);
std::string ToPem(const X509_CRL& list);
std::string ToPem(const EVP_PKEY& key);
std::string ToHex(const ASN1_INTEGER* serial);

absl::Time ToTime(const ASN1_TIME* time);
absl::Time Expiry(const X509& certificate);
std::string FormatDate(absl::Time time);

// Says why OpenSSL last failed on this thread, and forgets it.
std::string TakeOpenSslError();

}  // namespace opjudge
