// The user's command. It shares our process group, terminal and descriptors.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace opjudge {

// The file that a shell would run for this name.
absl::StatusOr<std::string> FindProgram(const std::string& name);

class Child {
 public:
  // Its environment is ours with `variables` set. `input` is its standard input, unless it is -1.
  static absl::StatusOr<Child> Start(const std::string& program, std::vector<std::string> arguments,
                                     const std::map<std::string, std::string>& variables,
                                     const sigset_t& signal_mask, int input = -1);

  // Passes on a signal that we got, unless the child is known to have got it too.
  void Forward(const siginfo_t& signal) const;

  void Signal(int number) const { kill(pid_, number); }

  // The exit status as a shell gives it, once. Empty while the child runs.
  std::optional<int> Reap() const;

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  pid_t pid_;
};

}  // namespace opjudge
