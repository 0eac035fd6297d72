// The bytes and the file names of a recording, as docs/recordings.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opjudge::recording {

inline constexpr uint32_t kVersion = 1;
inline constexpr uint64_t kPreambleBytes = 16;
inline constexpr uint64_t kFrameHeadBytes = 40;
// Of a frame other than a blob.
inline constexpr uint64_t kMaxMessageBytes = uint64_t{256} << 20;
inline constexpr std::string_view kFrameMarker = "\xF7opj";

// XXH3, 128 bits, in canonical form: `Blob.hash`.
using Digest = std::array<char, 16>;

Digest DigestOf(std::string_view bytes);
inline std::string_view View(const Digest& digest) { return {digest.data(), digest.size()}; }

// A reader passes over the kinds that it does not know.
// NOLINTNEXTLINE(performance-enum-size)
enum class FrameKind : uint32_t { kSource = 1, kBlob = 2, kCall = 3, kEnd = 4 };

struct FrameHead {
  FrameKind kind;
  uint64_t size;
  Digest digest;
};

std::string EncodePreamble(uint32_t version);
// The version, or nothing if the bytes are not a whole preamble.
std::optional<uint32_t> DecodePreamble(std::string_view bytes);

// A head is valid only at the offset for which it was made, so that a tensor which happens to hold
// a recording is never taken for frames.
std::string EncodeFrameHead(const FrameHead& head, uint64_t offset);
std::optional<FrameHead> DecodeFrameHead(std::string_view bytes, uint64_t offset);

// A segment is numbered by its first call. The one that ends a client sorts last.
inline constexpr uint64_t kEndSegment = UINT64_MAX;
std::string SegmentName(uint64_t number);
std::optional<uint64_t> SegmentNumber(std::string_view name);

}  // namespace opjudge::recording
