#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Learns what becomes of the captured processes. Different processes report from different threads.
class Observer {
 public:
  virtual ~Observer() = default;

  // In the order of the process's calls, and before the process can learn that they are settled.
  // An error ends the judging of that process.
  virtual absl::Status OnVerdicts(std::string_view client,
                                  std::span<const v1::Verdict* const> verdicts) = 0;

  // In place of verdicts, from an agent without a server: how many calls of a process it has kept.
  virtual void OnRecorded(uint64_t /*calls*/) {}

  // A line for the user on something that goes wrong, or mends, while the job runs.
  virtual void OnNotice(std::string_view /*line*/) {}

  // Once for each process, after its verdicts. An error says why some are missing.
  virtual void OnEnd(const v1::Account& account, const absl::Status& status) = 0;
};

}  // namespace opjudge
