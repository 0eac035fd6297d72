#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/transport/recording/format.h"
#include "common/file_descriptor.h"

namespace opjudge::recording {

// Walks the frames of one file, as long as it was when it was opened. It trusts no byte.
class SegmentReader {
 public:
  struct Message {
    FrameKind kind;
    std::string_view payload;  // valid until the next call
  };

  // Whether a writer may still be at work on the file. On NFS its later bytes may then show before
  // the earlier ones, so the first flaw is where the reader stops, and no damage.
  enum class Growth : bool { kEnded, kPossible };

  // `offset` is 0, or what `offset()` gave. Refuses a newer version.
  static absl::StatusOr<SegmentReader> Open(const std::filesystem::path& path, uint64_t offset,
                                            Growth growth);

  // The next whole frame other than a blob.
  std::optional<Message> Next();
  // False if the file does not have these bytes.
  bool Read(uint64_t offset, uint64_t size, char* out) const;

  // Just past the last message.
  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  uint64_t damaged_bytes() const { return damaged_bytes_; }
  // At the end of the file, the start of a call whose rest is missing.
  uint64_t torn_bytes() const { return torn_bytes_; }

 private:
  SegmentReader(FileDescriptor file, uint64_t size, Growth growth);

  // At least `size` bytes from `offset` on, unless the file lacks them.
  std::string_view Peek(uint64_t offset, uint64_t size);
  uint64_t FindFrame(uint64_t from);

  FileDescriptor file_;
  uint64_t size_;
  Growth growth_;
  uint64_t offset_ = 0;
  uint64_t damaged_bytes_ = 0;
  uint64_t torn_bytes_ = 0;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
};

absl::Status CannotRead(const std::filesystem::path& path, std::string_view cause);

}  // namespace opjudge::recording
