#include "common/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <system_error>
#include <thread>

#include "common/random_id.h"

namespace opjudge {
namespace {

using Length = uint32_t;

constexpr std::size_t kReadBytes = std::size_t{256} << 10;

// Room for the one descriptor that a message may bring.
struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

[[noreturn]] void ThrowErrno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

FileDescriptor NewSocket() {
  FileDescriptor result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!result.valid()) ThrowErrno("cannot create a socket");
  return result;
}

// Calls `bind` or `connect` with the abstract address of that name.
int WithAddress(decltype(&connect) call, int socket, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  return TEMP_FAILURE_RETRY(call(socket, reinterpret_cast<const sockaddr*>(&address),
                                 offsetof(sockaddr_un, sun_path) + 1 + length));
}

std::optional<ucred> PeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

// An abstract socket has no file permissions, so each side checks the other.
bool PeerIsThisUser(int socket) {
  const std::optional<ucred> peer = PeerOf(socket);
  return peer && peer->uid == geteuid();
}

}  // namespace

std::pair<FileDescriptor, FileDescriptor> Channel::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    ThrowErrno("cannot create a socket");
  }
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

Channel Channel::Connect(std::string_view name) {
  FileDescriptor socket = NewSocket();
  if (WithAddress(&connect, socket.get(), name) != 0) ThrowErrno("cannot reach the agent");
  if (!PeerIsThisUser(socket.get())) {
    throw std::system_error(EACCES, std::generic_category(), "the agent belongs to another user");
  }
  // Each small message takes about a kilobyte of this. The system lowers it to its limit.
  const int buffer_bytes = 4 << 20;
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
  return Channel(std::move(socket));
}

bool Channel::Send(std::string_view message, int descriptor) {
  auto length = static_cast<Length>(message.size());
  std::array<iovec, 2> parts{
      {{&length, sizeof(length)}, {const_cast<char*>(message.data()), message.size()}}};
  msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  Control control;
  if (descriptor >= 0) {
    header.msg_control = &control;
    header.msg_controllen = sizeof(control);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
  }
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd(), &header, MSG_NOSIGNAL));
    if (sent < 0) return false;
    header.msg_control = nullptr;
    header.msg_controllen = 0;
    for (iovec& part : parts) {
      const auto done = std::min(static_cast<ssize_t>(part.iov_len), sent);
      part = {static_cast<char*>(part.iov_base) + done, part.iov_len - done};
      sent -= done;
    }
  }
  return true;
}

std::optional<std::string_view> Channel::Receive(std::chrono::milliseconds timeout) {
  Length length = 0;
  if (!Fill(sizeof(length), timeout)) return std::nullopt;
  std::memcpy(&length, &buffer_[begin_], sizeof(length));
  if (!Fill(sizeof(length) + length, timeout)) return std::nullopt;
  const std::string_view message(buffer_.data() + begin_ + sizeof(length), length);
  begin_ += sizeof(length) + length;
  return message;
}

bool Channel::Fill(std::size_t wanted, std::chrono::milliseconds timeout) {
  if (end_ - begin_ >= wanted) return true;
  buffer_.resize(std::max({buffer_.size(), wanted, kReadBytes}));
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < wanted && !ended_) {
    if (timeout.count() > 0) {
      pollfd readable{.fd = fd(), .events = POLLIN};
      const int limit = static_cast<int>(std::min<int64_t>(timeout.count(), INT32_MAX));
      TEMP_FAILURE_RETRY(poll(&readable, 1, limit));
    }
    iovec space{buffer_.data() + end_, buffer_.size() - end_};
    Control control;
    msghdr header{.msg_iov = &space,
                  .msg_iovlen = 1,
                  .msg_control = &control,
                  .msg_controllen = sizeof(control)};
    const int flags = MSG_CMSG_CLOEXEC | (timeout.count() < 0 ? 0 : MSG_DONTWAIT);
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(fd(), &header, flags));
    if (received <= 0) {
      ended_ = received == 0 || errno != EAGAIN;
      return false;
    }
    end_ += received;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights && rights->cmsg_type == SCM_RIGHTS) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(int));
      descriptors_.emplace_back(descriptor);
    }
  }
  return end_ >= wanted;
}

FileDescriptor Channel::TakeDescriptor() {
  if (descriptors_.empty()) return {};
  FileDescriptor oldest = std::move(descriptors_.front());
  descriptors_.pop_front();
  return oldest;
}

bool Channel::PeerIsRunning() const {
  pollfd hang_up{.fd = fd()};
  // A forked child may keep the socket open after the peer has died.
  const std::optional<ucred> peer = PeerOf(fd());
  return poll(&hang_up, 1, 0) <= 0 && peer && (kill(peer->pid, 0) == 0 || errno != ESRCH);
}

void Channel::Shutdown() { shutdown(fd(), SHUT_RDWR); }

Listener::Listener() : name_("opjudge-" + RandomId()), socket_(NewSocket()) {
  if (WithAddress(&bind, socket_.get(), name_) != 0 || listen(socket_.get(), SOMAXCONN) != 0) {
    ThrowErrno("cannot listen on a Unix socket");
  }
}

std::optional<Channel> Listener::Accept() {
  while (true) {
    FileDescriptor peer(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (peer.valid()) {
      if (PeerIsThisUser(peer.get())) return Channel(std::move(peer));
    } else if (errno == EINVAL) {
      return std::nullopt;
    } else {
      // Out of descriptors, say. The connection waits in the backlog meanwhile.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void Listener::Shutdown() { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace opjudge
