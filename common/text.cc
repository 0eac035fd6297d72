#include "common/text.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "utf8_range.h"

namespace opjudge {
namespace {

// The size of the control character that `text`, valid UTF-8, starts with; or 0.
size_t ControlSize(std::string_view text) {
  const auto between = [&](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return start >= first && start <= last;
  };
  if (between({"\0", 1}, "\x1f") || text.front() == '\x7f') return 1;
  if (between("\xc2\x80", "\xc2\x9f")) return 2;
  // U+2028 to U+202E and U+2066 to U+2069 break lines or turn them around.
  if (text.starts_with("\xe2\x80") && text[2] >= '\xa8' && text[2] <= '\xae') return 3;
  if (text.starts_with("\xe2\x81") && text[2] >= '\xa6' && text[2] <= '\xa9') return 3;
  return 0;
}

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

}  // namespace

bool IsUtf8(std::string_view text) { return utf8_range_IsValid(text.data(), text.size()); }

std::string ToUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t size = utf8_range_ValidPrefix(text.data(), text.size());
    const std::string_view invalid = text.substr(size, 1);
    absl::StrAppend(&valid, text.substr(0, size), absl::CHexEscape(invalid));
    text.remove_prefix(size + invalid.size());
  }
  return valid;
}

std::string Printable(std::string_view text) {
  const std::string valid = ToUtf8(text);
  std::string printable;
  for (std::string_view rest = valid; !rest.empty();) {
    if (const size_t size = ControlSize(rest); size > 0) {
      printable += absl::CHexEscape(rest.substr(0, size));
      rest.remove_prefix(size);
    } else {
      printable += rest.front();
      rest.remove_prefix(1);
    }
  }
  return printable;
}

std::string Shorten(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  while (max_bytes > 0 && IsContinuation(text[max_bytes])) --max_bytes;
  return absl::StrCat(text.substr(0, max_bytes), "...");
}

std::string FormatCount(uint64_t count) {
  if (count < 1000) return absl::StrCat(count);
  return absl::StrCat(FormatCount(count / 1000), ",", absl::Dec(count % 1000, absl::kZeroPad3));
}

std::string CountOf(uint64_t count, std::string_view one, std::string_view many) {
  return absl::StrCat(FormatCount(count), " ", count == 1 ? one : many);
}

}  // namespace opjudge
