#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/transport/observer.h"
#include "common/file_descriptor.h"
#include "server/report/summary.h"

namespace opjudge {

// Gathers what an agent hears into a summary and the --json file. Safe to call from many threads.
class Findings final : public Observer {
 public:
  // Empties or creates the file. An empty path means none.
  static absl::StatusOr<std::unique_ptr<Findings>> Create(std::string json_path);

  absl::Status OnVerdicts(std::string_view client,
                          std::span<const v1::Verdict* const> verdicts) override;
  void OnEnd(const v1::Account& account, const absl::Status& status) override;

  // Such as "120 passed, 1 failed, 3 skipped". Empty before the first verdict.
  std::string Progress() const;
  bool any_failed() const;

  // These two are for when the agent has drained.
  const Summary& summary() const { return summary_; }
  // The first reason why a process lacks verdicts.
  const absl::Status& error() const { return error_; }

 private:
  Findings() = default;

  absl::Status WriteJson(std::string_view lines);

  std::string json_path_;
  FileDescriptor json_;

  mutable std::mutex mutex_;  // guards the file and what follows
  Summary summary_;
  absl::Status error_;
};

}  // namespace opjudge
