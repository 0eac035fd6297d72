#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/options.h"
#include "client/transport/observer.h"
#include "common/file_descriptor.h"
#include "server/report/summary.h"

namespace opjudge {

// Gathers what an agent hears into a summary and the --json file. Safe to call from many threads.
class Findings final : public Observer {
 public:
  // Hears of the verdicts as `OnVerdicts` does.
  using Listener = std::function<void(std::string_view, std::span<const v1::Verdict* const>)>;

  // Empties or creates the file of --json, if there is one.
  static absl::StatusOr<std::unique_ptr<Findings>> Create(const DeliveryOptions& options,
                                                          Listener listener = {});
  // For another run, whose verdicts go to the same file. Only one may get verdicts at a time.
  std::unique_ptr<Findings> NewSibling() const;

  absl::Status OnVerdicts(std::string_view client,
                          std::span<const v1::Verdict* const> verdicts) override;
  void OnNotice(std::string_view line) override;
  void OnRecorded(uint64_t calls) override;
  void OnEnd(const v1::Account& account, const absl::Status& status) override;
  // In place of `OnEnd`, for a process that has left no account.
  void OnUnfinished(const absl::Status& status);
  void OnJudgedEarlier(uint64_t calls);

  // Such as "120 passed, 1 failed, 3 skipped". Empty before the first verdict.
  std::string Progress() const;
  bool any_failed() const;

  // The rest is for when the agent has drained.

  // Prints the summary, and returns the exit status that it calls for.
  int Conclude(std::string_view run) const;
  const Summary& summary() const { return summary_; }
  // The first reason why a process lacks verdicts.
  const absl::Status& error() const { return error_; }

 private:
  Findings(std::string json_path, std::string source_flags)
      : json_path_(std::move(json_path)),
        source_flags_(std::move(source_flags)),
        summary_(source_flags_) {}

  const std::string json_path_;
  const std::string source_flags_;
  std::shared_ptr<FileDescriptor> json_;  // may be null
  Listener listener_;                     // may be empty

  mutable std::mutex mutex_;  // guards the file and what follows
  Summary summary_;
  absl::Status error_;
};

}  // namespace opjudge
