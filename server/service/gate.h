// Decides who may talk to a server, and under which name.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace opjudge {

// Safe to call from many threads.
class Gate {
 public:
  // Held for as long as one RPC runs. Meanwhile the gate cancels that RPC if it would no longer
  // admit it.
  class Pass {
   public:
    virtual ~Pass() = default;
    // The certificate's name, which owns what the RPC makes. Never empty.
    virtual const std::string& name() const = 0;
  };

  // Follows the folder's files as they change. Every revocation that it sees is also kept in the
  // file `revoked`, if one is named, and so outlasts the CRL and the process.
  static absl::StatusOr<std::unique_ptr<Gate>> Open(const TlsOptions& options,
                                                    const std::string& revoked = "");
  virtual ~Gate() = default;

  virtual std::shared_ptr<grpc::ServerCredentials> credentials() const = 0;
  // When the certificate that the server now presents expires.
  virtual absl::Time expiry() const = 0;

  // Unauthenticated, with the cause and the cure for the client, if it is not admitted.
  virtual absl::StatusOr<std::unique_ptr<Pass>> Admit(grpc::ServerContext& context) = 0;
};

}  // namespace opjudge
