// An `opjudge-worker` as the system sees it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/file_descriptor.h"

namespace opjudge {

class WorkerChild {
 public:
  // Of this process, the child gets `socket` as descriptor 3, the variables that tune numerical
  // libraries, and nothing else. A worker ends when the calling thread does. Throws
  // std::system_error.
  WorkerChild(std::vector<std::string> command, int socket);
  WorkerChild(const WorkerChild&) = delete;
  WorkerChild& operator=(const WorkerChild&) = delete;
  ~WorkerChild() { Kill(); }

  pid_t pid() const { return pid_; }

  // As from `waitpid`. Empty while it runs.
  std::optional<int> ExitStatus();
  void Kill();

  // Without the libraries and the shared memory that it maps.
  uint64_t ResidentBytes() const;

  // The start of what it wrote to standard error, once it has ended.
  const std::string& Output();

 private:
  pid_t pid_ = 0;
  std::optional<int> exit_status_;
  FileDescriptor error_pipe_;
  std::string output_;
};

}  // namespace opjudge
