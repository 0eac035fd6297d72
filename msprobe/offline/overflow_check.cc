#include "msprobe/offline/overflow_check.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/messages.h"
#include "cli/shell.h"
#include "common/text.h"
#include "msprobe/offline/api_result.h"
#include "server/report/names.h"

namespace opjudge::msprobe {
namespace {

// The cause also covers a device that stays finite where the reference does not.
bool IsAbnormal(const v1::Verdict& verdict) {
  return verdict.overflow() == v1::OVERFLOW_KERNEL || verdict.cause() == v1::CAUSE_NON_FINITE;
}

bool Overflows(const v1::Verdict& verdict) {
  return verdict.overflow() != v1::OVERFLOW_UNSPECIFIED;
}

class OverflowLog {
 public:
  void Add(const Outcome& outcome) {
    const auto print = [&](const auto&... parts) {
      std::cout << Printable(absl::StrCat(outcome.name, ": ", parts...)) << '\n';
    };
    is_incomplete_ |= IsIncomplete(outcome);
    const std::vector<v1::Verdict>& verdicts = outcome.forward.verdicts;
    if (const auto call = std::ranges::find_if(verdicts, IsAbnormal); call != verdicts.end()) {
      ++abnormal_;
      return print("abnormal overflow in ", call->origin().op(), ": ", call->reason());
    }
    if (const ApiResult result = ResultOf(outcome); result.forward == v1::STATUS_SKIP) {
      ++skipped_;
      return print("skipped: ", result.message);
    }
    if (const auto call = std::ranges::find_if(verdicts, Overflows); call != verdicts.end()) {
      ++normal_;
      return print("normal overflow in ", call->origin().op(), " (", EnumName(call->overflow()),
                   "): the reference overflows too");
    }
    ++without_;
  }

  int Conclude(const std::vector<std::string>& gaps) const {
    for (const std::string& gap : gaps) Say(absl::StrCat("incomplete: ", gap));
    Say(absl::StrCat("APIs: ", FormatCount(without_), " with no new NaN or infinity, ",
                     FormatCount(normal_), " with normal overflow, ",
                     abnormal_ > 0 ? FormatCount(abnormal_) + " with abnormal overflow, " : "",
                     FormatCount(skipped_), " skipped"));
    if (abnormal_ > 0) return kExitCallFailed;
    const bool is_complete = gaps.empty() && !is_incomplete_ && without_ + normal_ > 0;
    return is_complete ? 0 : kExitMisusedOrIncomplete;
  }

 private:
  uint64_t without_ = 0;
  uint64_t normal_ = 0;
  uint64_t abnormal_ = 0;
  uint64_t skipped_ = 0;
  bool is_incomplete_ = false;
};

absl::StatusOr<int> Check(const std::string& dump_file, const ReplayOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Dump dump, Dump::Read(dump_file));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Job> jobs, PlanJobs(dump, {}));
  const std::array<std::string, 4> command = {"opjudge", "run_overflow_check", "-api_info",
                                              dump_file};
  ABSL_ASSIGN_OR_RETURN(const auto replay, Replay::Start(options, ShellCommand(command)));
  OverflowLog log;
  const absl::Status status = replay->Run(dump, jobs, [&](std::span<const Outcome> outcomes) {
    for (const Outcome& outcome : outcomes) log.Add(outcome);
    return std::cout.flush() ? absl::OkStatus()
                             : absl::UnavailableError("cannot write to standard output");
  });
  std::vector<std::string> gaps = dump.gaps;
  if (!status.ok()) gaps.emplace_back(status.message());
  return log.Conclude(gaps);
}

}  // namespace

int CheckOverflow(const std::string& dump_file, ReplayOptions options) {
  options.runs_backward = false;
  const absl::StatusOr<int> exit_status = Check(dump_file, options);
  return exit_status.ok() ? *exit_status : Fail(exit_status.status());
}

}  // namespace opjudge::msprobe
