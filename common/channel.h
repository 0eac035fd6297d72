// Length-prefixed messages, and descriptors beside them, on a Unix stream socket.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/file_descriptor.h"

namespace opjudge {

// One thread may send while another receives. `Shutdown` is safe from any thread.
class Channel {
 public:
  static constexpr std::chrono::milliseconds kForever{-1};

  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  // Two connected sockets, closed on exec. Throws std::system_error.
  static std::pair<FileDescriptor, FileDescriptor> SocketPair();
  // Connects to a `Listener`. Throws std::system_error.
  static Channel Connect(std::string_view name);

  // Blocks until all is written. False if the peer has gone. The peer gets a copy of `descriptor`.
  bool Send(std::string_view message, int descriptor = -1);

  // The next message, valid until the next call. Empty if none came in time or none ever will;
  // `ended` tells which. A time-out of 0 never blocks.
  std::optional<std::string_view> Receive(std::chrono::milliseconds timeout = kForever);
  bool ended() const { return ended_; }

  // The oldest descriptor that came with a message received so far, if any.
  FileDescriptor TakeDescriptor();

  // Ends the channel for both sides, also where a fork copied it. What was sent is still received.
  void Shutdown();

  // Whether the process that connected still lives and has its end open. Safe from any thread.
  bool PeerIsRunning() const;

  int fd() const { return socket_.get(); }

 private:
  bool Fill(std::size_t wanted, std::chrono::milliseconds timeout);

  FileDescriptor socket_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
  std::deque<FileDescriptor> descriptors_;
};

// Listens under a random name in the abstract namespace, which leaves no file behind.
class Listener {
 public:
  // Throws std::system_error.
  Listener();

  const std::string& name() const { return name_; }

  // The next connection from a process of this user; others are dropped. After `Shutdown`, those
  // that were already waiting, and then none.
  std::optional<Channel> Accept();
  // Safe from any thread.
  void Shutdown();

 private:
  std::string name_;
  FileDescriptor socket_;
};

}  // namespace opjudge
