#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/tls/pem.h"
#include "common/tls/revocations.h"

namespace opjudge {

// Whom a server trusts at one moment. It never changes, so threads may share it.
class ClientTrust {
 public:
  struct Decision {
    // Unauthenticated, with the cause and the cure, if the client is refused.
    absl::Status status;
    // A trusted authority vouches for the certificate, so its holder may be told of a refusal.
    bool genuine = false;
    // What the certificate claims, if it is not genuine. May be empty if it is refused.
    std::string name;
    std::string serial;
    absl::Time expiry;
  };

  ClientTrust(const std::string& authorities, Revocations revocations);

  // `presented` starts with the client's own certificate.
  Decision Decide(const std::vector<Certificate>& presented) const;

  const std::vector<Certificate>& authorities() const { return authorities_; }
  const Revocations& revocations() const { return revocations_; }

 private:
  std::vector<Certificate> authorities_;
  Revocations revocations_;
};

}  // namespace opjudge
