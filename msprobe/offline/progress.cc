#include "msprobe/offline/progress.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/messages.h"
#include "common/text.h"

namespace opjudge::msprobe {
namespace {

constexpr absl::Duration kTerminalInterval = absl::Milliseconds(200);
constexpr absl::Duration kLogInterval = absl::Seconds(10);
constexpr int kBarWidth = 24;

}  // namespace

// The library `indicators` would set the process's locale, and throw where that is not installed.
void Progress::Show(size_t done) {
  const absl::Time now = absl::Now();
  if (now - shown_ < (on_terminal_ ? kTerminalInterval : kLogInterval)) return;
  shown_ = now;
  std::string text = absl::StrFormat("[%-*s] %d%%, %s of %s APIs", kBarWidth,
                                     std::string(kBarWidth * done / apis_, '='), 100 * done / apis_,
                                     FormatCount(done), FormatCount(apis_));
  if (done > 0) {
    const absl::Duration left = (now - started_) / done * (apis_ - done);
    absl::StrAppend(&text, ", ", absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))), " left");
  }
  on_terminal_ ? line_.Show(absl::StrCat("opjudge: ", text)) : Say(text);
}

}  // namespace opjudge::msprobe
