// Reads any bytes as a segment.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "client/transport/recording/reader.h"
#include "common/random_id.h"

namespace opjudge::recording {
namespace {

struct Scratch {
  Scratch() { std::filesystem::create_directory(folder); }
  ~Scratch() { std::filesystem::remove_all(folder); }

  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("opjudge-fuzz-" + RandomId());
};

// No fuzzer finds a checksum, so this puts valid frames around the input's pieces. The first byte
// of each is its kind.
std::string Framed(std::string_view input) {
  std::string file = EncodePreamble(kVersion);
  for (const std::string_view piece : absl::StrSplit(input, "\xFF\xFE", absl::SkipEmpty())) {
    const std::string_view payload = piece.substr(1);
    const auto kind = static_cast<FrameKind>(piece.front() & 7);
    file += EncodeFrameHead({kind, payload.size(), DigestOf(payload)}, file.size());
    file += payload;
  }
  return file;
}

void ReadAll(std::string_view file, SegmentReader::Growth growth) {
  static const Scratch kScratch;
  std::ofstream(kScratch.folder / SegmentName(0), std::ios::binary) << file;
  const absl::StatusOr<v1::RecordingSource> source = ReadSource(kScratch.folder);
  Reader reader(kScratch.folder, source.ok() ? source->client() : "", {.growth = growth});
  uint64_t next = 0;
  while (const std::optional<Reader::Sizes> sizes = reader.Next()) {
    CHECK_LE(sizes->blob_bytes, 64 * file.size());
    std::vector<std::byte> memory(sizes->blob_bytes);
    v1::Call call;
    if (!reader.Load(call, memory.data(), 0)) continue;
    CHECK_GE(call.origin().sequence(), next);
    next = call.origin().sequence() + 1;
    for (const v1::Blob& blob : call.blobs()) {
      CHECK_LE(blob.offset() + blob.size(), memory.size());
      const auto* values = reinterpret_cast<const char*>(memory.data() + blob.offset());
      CHECK(View(DigestOf({values, blob.size()})) == blob.hash());
    }
  }
}

}  // namespace
}  // namespace opjudge::recording

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using Growth = opjudge::recording::SegmentReader::Growth;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const Growth growth = size % 2 == 0 ? Growth::kEnded : Growth::kPossible;
  opjudge::recording::ReadAll(input, growth);
  opjudge::recording::ReadAll(opjudge::recording::Framed(input), growth);
  return 0;
}
