// A run is named by its server, or by the client that records it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/random_id.h"

namespace opjudge {

// Always the same, so that a server keeps one such run for each owner.
inline constexpr std::string_view kDoctorRun = "opjudge-doctor";

inline std::string MakeUpRunName(absl::Time now) {
  return absl::FormatTime("%Y%m%d-%H%M%S-", now, absl::UTCTimeZone()) + RandomId().substr(0, 6);
}

inline absl::Status CheckRunName(std::string_view name) {
  constexpr size_t kMaxBytes = 200;
  if (name.size() <= kMaxBytes && std::ranges::none_of(name, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the run's name is not valid; use at most ",
                                                 kMaxBytes, " printable characters"));
}

}  // namespace opjudge
