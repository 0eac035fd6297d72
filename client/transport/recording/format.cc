#include "client/transport/recording/format.h"

#include <bit>
#include <cstddef>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/wire/blob_hash.h"
#include "xxhash.h"

namespace opjudge::recording {
namespace {

constexpr std::string_view kEndName = "end.segment";

struct StoredPreamble {
  std::array<char, 8> magic{'O', 'P', 'J', 'U', 'D', 'G', 'E', '\0'};
  uint32_t version = 0;
  uint32_t check = 0;
};

struct StoredHead {
  std::array<char, 4> marker{};
  FrameKind kind = FrameKind::kSource;
  uint64_t size = 0;
  Digest digest{};
  uint64_t check = 0;
};

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(StoredPreamble) == kPreambleBytes && sizeof(StoredHead) == kFrameHeadBytes);

template <typename Stored>
std::string Checked(Stored stored, uint64_t seed) {
  stored.check = XXH3_64bits_withSeed(&stored, offsetof(Stored, check), seed);
  return {reinterpret_cast<const char*>(&stored), sizeof stored};
}

}  // namespace

Digest DigestOf(std::string_view bytes) { return std::bit_cast<Digest>(HashBlob(bytes)); }

std::string EncodePreamble(uint32_t version) {
  return Checked(StoredPreamble{.version = version}, 0);
}

std::optional<uint32_t> DecodePreamble(std::string_view bytes) {
  StoredPreamble stored;
  if (bytes.size() < sizeof stored) return std::nullopt;
  std::memcpy(&stored, bytes.data(), sizeof stored);
  if (!bytes.starts_with(EncodePreamble(stored.version))) return std::nullopt;
  return stored.version;
}

std::string EncodeFrameHead(const FrameHead& head, uint64_t offset) {
  StoredHead stored{.kind = head.kind, .size = head.size, .digest = head.digest};
  kFrameMarker.copy(stored.marker.data(), stored.marker.size());
  return Checked(stored, offset);
}

std::optional<FrameHead> DecodeFrameHead(std::string_view bytes, uint64_t offset) {
  StoredHead stored;
  if (bytes.size() < sizeof stored || !bytes.starts_with(kFrameMarker)) return std::nullopt;
  std::memcpy(&stored, bytes.data(), sizeof stored);
  const FrameHead head{stored.kind, stored.size, stored.digest};
  if (!bytes.starts_with(EncodeFrameHead(head, offset))) return std::nullopt;
  return head;
}

std::string SegmentName(uint64_t number) {
  return number == kEndSegment ? std::string(kEndName) : absl::StrFormat("%012d.segment", number);
}

std::optional<uint64_t> SegmentNumber(std::string_view name) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(name.substr(0, name.find('.')), &number)) number = kEndSegment;
  return SegmentName(number) == name ? std::optional(number) : std::nullopt;
}

}  // namespace opjudge::recording
