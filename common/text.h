// Makes text from a client, which may hold any bytes, fit to be shown.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opjudge {

// Summaries shorten a name to this size.
inline constexpr size_t kShownNameBytes = 400;

bool IsUtf8(std::string_view text);

// Writes each byte that is not part of valid UTF-8 as \xNN.
std::string ToUtf8(std::string_view text);

// As ToUtf8, and also escapes what a terminal would obey: the result is one line of plain text.
std::string Printable(std::string_view text);

// Puts "..." in place of what does not fit in `max_bytes`, and splits no character.
std::string Shorten(std::string_view text, size_t max_bytes);

// "12,345".
std::string FormatCount(uint64_t count);

// "1 call was", or "1,200 calls were".
std::string CountOf(uint64_t count, std::string_view one, std::string_view many);

}  // namespace opjudge
