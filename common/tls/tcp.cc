#include "common/tls/tcp.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/address.h"

namespace opjudge {
namespace {

using Addresses = std::shared_ptr<const addrinfo>;

absl::StatusOr<Addresses> Resolve(const Endpoint& endpoint, absl::Time deadline) {
  const auto unknown = [host = endpoint.host](std::string_view why) {
    return absl::UnavailableError(absl::StrCat("cannot find the host ", host, " (", why,
                                               "); check its name, or use its IP address"));
  };
  // getaddrinfo has no deadline, so it runs on a thread that we can leave behind.
  std::packaged_task<absl::StatusOr<Addresses>()> lookup([=]() -> absl::StatusOr<Addresses> {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int error = getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &hints, &found);
    if (error != 0) return unknown(gai_strerror(error));
    return Addresses(found, freeaddrinfo);
  });
  auto result = lookup.get_future();
  std::thread(std::move(lookup)).detach();
  if (result.wait_until(absl::ToChronoTime(deadline)) != std::future_status::ready) {
    return unknown("the name server does not answer");
  }
  return result.get();
}

// Returns an errno value, or 0.
int Connect(int socket, const addrinfo& address, absl::Time deadline) {
  if (connect(socket, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (!WaitForSocket(socket, POLLOUT, deadline)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

absl::StatusOr<Endpoint> ParseHostAndPort(const std::string& address) {
  ABSL_ASSIGN_OR_RETURN(Address parsed, ParseAddress(address));
  if (parsed.port == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", address, "' has port 0; write HOST:PORT with the server's port"));
  }
  return Endpoint{address, std::move(parsed.host), absl::StrCat(parsed.port)};
}

absl::StatusOr<FileDescriptor> ConnectToHost(const Endpoint& endpoint, absl::Time deadline) {
  ABSL_ASSIGN_OR_RETURN(const Addresses addresses, Resolve(endpoint, deadline));
  int error = 0;
  for (const addrinfo* next = addresses.get(); next != nullptr; next = next->ai_next) {
    FileDescriptor tcp(socket(next->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // An address that does not answer must leave time for the next.
    const absl::Time limit =
        next->ai_next == nullptr ? deadline : absl::Now() + (deadline - absl::Now()) / 2;
    const int result = tcp.valid() ? Connect(tcp.get(), *next, limit) : errno;
    if (result == 0) return tcp;
    // A refusal says more than that one of IPv4 and IPv6 is off.
    if (error != ECONNREFUSED) error = result;
  }
  if (error == ECONNREFUSED) {
    return absl::UnavailableError(
        absl::StrCat(endpoint.address,
                     " refused the connection; start `opjudge serve` there, or check the port"));
  }
  return absl::Status(
      error == ETIMEDOUT ? absl::StatusCode::kDeadlineExceeded : absl::StatusCode::kUnavailable,
      absl::StrCat("cannot reach ", endpoint.address, ": ", std::generic_category().message(error),
                   "; check the address and the firewalls on the way"));
}

bool IsIpv4AndPort(const std::string& address) {
  const absl::StatusOr<Endpoint> endpoint = ParseHostAndPort(address);
  in_addr ignored{};
  return endpoint.ok() && inet_pton(AF_INET, endpoint->host.c_str(), &ignored) == 1;
}

}  // namespace

absl::StatusOr<Endpoint> ParseEndpoint(const std::string& address) {
  const size_t at = address.find('@');
  if (at == std::string::npos) return ParseHostAndPort(address);
  Endpoint endpoint{.address = address,
                    .host = address.substr(0, at),
                    .listed = absl::StrSplit(address.substr(at + 1), ',')};
  if (at > 0 && std::ranges::all_of(endpoint.listed, IsIpv4AndPort)) return endpoint;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", address, "' is not a list of replicas; write it as HOST@IPV4:PORT,IPV4:PORT"));
}

absl::StatusOr<std::vector<std::string>> LookUp(const Endpoint& endpoint, absl::Time deadline) {
  if (!endpoint.listed.empty()) return endpoint.listed;
  ABSL_ASSIGN_OR_RETURN(const Addresses addresses, Resolve(endpoint, deadline));
  std::vector<std::string> found;
  for (const addrinfo* next = addresses.get(); next != nullptr; next = next->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(next->ai_addr, next->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    found.emplace_back(text.data());
  }
  return found;
}

absl::StatusOr<FileDescriptor> ConnectTcp(const Endpoint& endpoint, absl::Time deadline) {
  if (endpoint.listed.empty()) return ConnectToHost(endpoint, deadline);
  absl::StatusOr<FileDescriptor> tcp;
  for (auto left = std::ssize(endpoint.listed); const std::string& address : endpoint.listed) {
    ABSL_ASSIGN_OR_RETURN(const Endpoint replica, ParseHostAndPort(address));
    tcp = ConnectToHost(replica, absl::Now() + (deadline - absl::Now()) / left--);
    if (tcp.ok()) break;
  }
  return tcp;
}

bool WaitForSocket(int socket, int events, absl::Time deadline) {
  pollfd request{.fd = socket, .events = static_cast<int16_t>(events)};
  for (absl::Time now = absl::Now(); now < deadline; now = absl::Now()) {
    const timespec left = absl::ToTimespec(std::min(deadline - now, absl::Hours(1)));
    if (ppoll(&request, 1, &left, nullptr) > 0) return true;
  }
  return false;
}

}  // namespace opjudge
