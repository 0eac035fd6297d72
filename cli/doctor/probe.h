#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "cli/child.h"
#include "common/channel.h"

namespace opjudge {

// A Python that runs probe.py. Its standard input is a channel, on which it gets "STEP ARGUMENT"
// and answers "ok TEXT", "error CAUSE" or "explained CAUSE; CURE".
class Probe {
 public:
  // An empty `python` is the package's own, and an empty `device` PyTorch's accelerator, if any.
  static absl::StatusOr<std::unique_ptr<Probe>> Start(const std::string& python,
                                                      const std::string& device);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  // `cure` is for a failure that does not name its own.
  absl::StatusOr<std::string> Ask(std::string_view request, std::string_view cure);
  // Lets Python end, which ends its capture. Returns its exit status.
  int Finish();

 private:
  Probe(Child child, Channel channel) : child_(child), channel_(std::move(channel)) {}

  Child child_;
  Channel channel_;
  std::optional<int> exit_status_;
};

}  // namespace opjudge
