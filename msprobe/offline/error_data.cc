#include "msprobe/offline/error_data.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/messages.h"
#include "cli/offline/repro.h"
#include "common/text.h"
#include "msprobe/csv/output_folder.h"
#include "msprobe/offline/api_result.h"
#include "server/report/names.h"

namespace opjudge::msprobe {

absl::StatusOr<ErrorData> ErrorData::In(const std::filesystem::path& place, absl::Time started) {
  if (access((place / ".").c_str(), W_OK | X_OK) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write to error_data_path '",
                                                   place.native(), "': ", std::strerror(errno),
                                                   "; name a folder that exists"));
  }
  return ErrorData(place / ("ut_error_data" + TimeStamp(started)));
}

void ErrorData::Note(const Outcome& outcome) {
  for (const Direction* direction : {&outcome.forward, &outcome.backward}) {
    const v1::Verdict* verdict = GravestOf(*direction);
    if (verdict == nullptr) continue;
    if (verdict->reproducible()) {
      // It has been replayed, so its name is from the table and safe in a path.
      failures_.push_back(
          {absl::StrCat(outcome.name, direction == &outcome.forward ? ".forward" : ".backward"),
           CallId(outcome.client, verdict->origin().sequence())});
    } else if (verdict->status() == v1::STATUS_FAIL || verdict->status() == v1::STATUS_WARN) {
      ++not_kept_;
    }
  }
}

absl::Status ErrorData::Write(const Source& source) const {
  for (const auto& [name, call] : failures_) {
    std::ostringstream advice;
    ABSL_RETURN_IF_ERROR(WriteReproducer({source, call, folder_ / name}, advice));
  }
  if (!failures_.empty()) {
    Say(absl::StrCat("reproducers: ", FormatCount(failures_.size()), ", each a repro.py in ",
                     folder_.native()));
  }
  if (not_kept_ > 0) {
    Say(absl::StrCat("without a reproducer: ", FormatCount(not_kept_),
                     "; only the first failures of each operator get one, and warnings none"));
  }
  return absl::OkStatus();
}

}  // namespace opjudge::msprobe
