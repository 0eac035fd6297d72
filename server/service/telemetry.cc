#include "server/service/telemetry.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"

namespace opjudge {
namespace {

constexpr size_t kMaxValueBytes = 1000;

auto& Writer() {
  static absl::NoDestructor<std::function<void(std::string_view)>> write;
  return *write;
}

bool IsPlain(char letter) {
  return absl::ascii_isgraph(letter) && letter != '"' && letter != '\\' && letter != '=';
}

}  // namespace

Counters& Counted() {
  static Counters counters;
  return counters;
}

void Log(std::string_view event, std::initializer_list<LogField> fields) {
  if (!Writer()) return;
  std::string line = absl::StrCat(
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ ", absl::Now(), absl::UTCTimeZone()), event);
  for (const LogField& field : fields) {
    const std::string_view value = std::string_view(field.value).substr(0, kMaxValueBytes);
    if (!value.empty() && std::ranges::all_of(value, IsPlain)) {
      absl::StrAppend(&line, " ", field.key, "=", value);
    } else {
      absl::StrAppend(&line, " ", field.key, "=\"", absl::Utf8SafeCEscape(value), "\"");
    }
  }
  Writer()(line);
}

void SendLogTo(std::function<void(std::string_view line)> write) { Writer() = std::move(write); }

}  // namespace opjudge
