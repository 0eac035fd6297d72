// Just enough TCP to diagnose a connection. Nothing here waits past its deadline.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/file_descriptor.h"

namespace opjudge {

struct Endpoint {
  std::string address;  // as the user wrote it
  std::string host;     // without the brackets of an IPv6 address
  std::string port;
  // Each IPV4:PORT that stands in for the host's own addresses and the port.
  std::vector<std::string> listed;
};

// From HOST:PORT, or from HOST@IPV4:PORT,IPV4:PORT... for replicas that no name leads to.
absl::StatusOr<Endpoint> ParseEndpoint(const std::string& address);

// The IP addresses of the host, or those that are listed.
absl::StatusOr<std::vector<std::string>> LookUp(const Endpoint& endpoint, absl::Time deadline);

// Tries each address of the host. The socket does not block.
absl::StatusOr<FileDescriptor> ConnectTcp(const Endpoint& endpoint, absl::Time deadline);

// Waits for poll(2)'s `events`, or for an error. False if the deadline comes first.
bool WaitForSocket(int socket, int events, absl::Time deadline);

}  // namespace opjudge
