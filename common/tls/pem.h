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

// All up to the first that is damaged.
std::vector<Certificate> ParseCertificates(std::string_view pem);
// Null if it is damaged or needs a password.
PrivateKey ParsePrivateKey(std::string_view pem);

std::string ToPem(const X509& certificate);
std::string ToPem(const EVP_PKEY& key);

absl::Time ToTime(const ASN1_TIME* time);

// Says why OpenSSL last failed on this thread, and forgets it.
std::string TakeOpenSslError();

}  // namespace opjudge
