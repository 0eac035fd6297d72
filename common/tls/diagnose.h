#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/tls/identity.h"

namespace opjudge {

// gRPC reports most handshake failures as a closed socket. This shakes hands with `address`
// (HOST:PORT) once more and says in one line what is wrong and how to cure it. OK if nothing is.
//
//   InvalidArgument                the address is malformed
//   Unavailable, DeadlineExceeded  the server is away, and may come back
//   FailedPrecondition             something else listens there
//   Unauthenticated                one side does not accept the other's certificate
absl::Status DiagnoseConnection(const std::string& address, const TlsIdentity& client,
                                absl::Duration timeout);

}  // namespace opjudge
