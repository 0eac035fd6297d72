#pragma once

#include "absl/status/status.h"
#include "common/tls/identity.h"
#include "msprobe/config/config.h"

namespace opjudge::msprobe {

// msprobe also ran without TLS, without an authority, and without checking whom a certificate is
// for. An error has the command that makes good certificates. Asks for no passphrase.
absl::Status CheckCertificates(const Rendezvous& rendezvous, TlsRole role);

}  // namespace opjudge::msprobe
