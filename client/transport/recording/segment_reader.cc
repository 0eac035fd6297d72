#include "client/transport/recording/segment_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace opjudge::recording {
namespace {

constexpr uint64_t kReadAheadBytes = uint64_t{32} << 10;

bool ReadFully(int file, uint64_t offset, uint64_t size, char* out) {
  for (uint64_t done = 0; done < size;) {
    const ssize_t read =
        TEMP_FAILURE_RETRY(pread(file, out + done, size - done, static_cast<off_t>(offset + done)));
    if (read <= 0) return false;
    done += read;
  }
  return true;
}

}  // namespace

absl::Status CannotRead(const std::filesystem::path& path, std::string_view cause) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot read ", path.native(), ": ", cause,
                   "; name a folder that `opjudge run` has recorded, and that this user may read"));
}

SegmentReader::SegmentReader(FileDescriptor file, uint64_t size, Growth growth)
    : file_(std::move(file)), size_(size), growth_(growth) {}

absl::StatusOr<SegmentReader> SegmentReader::Open(const std::filesystem::path& path,
                                                  uint64_t offset, Growth growth) {
  // Opening a pipe would wait for its writer.
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) {
    return CannotRead(path, std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) return CannotRead(path, "not a regular file");

  SegmentReader reader(std::move(file), status.st_size, growth);
  const std::optional<uint32_t> version = DecodePreamble(reader.Peek(0, kPreambleBytes));
  if (version > kVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.native(), " is a recording of version ", *version,
                     ", and this opjudge reads up to version ", kVersion, "; upgrade opjudge"));
  }
  reader.offset_ = std::min(std::max(offset, version ? kPreambleBytes : 0), reader.size_);
  return reader;
}

std::optional<SegmentReader::Message> SegmentReader::Next() {
  const bool may_grow = growth_ == Growth::kPossible;
  for (uint64_t at = offset_; size_ - at >= kFrameHeadBytes;) {
    const std::optional<FrameHead> head = DecodeFrameHead(Peek(at, kFrameHeadBytes), at);
    uint64_t next = 0;
    if (head) {
      const uint64_t start = at + kFrameHeadBytes;
      if (head->size > size_ - start) break;
      next = start + head->size;
      if (head->kind == FrameKind::kBlob) {
        at = next;
        continue;
      }
      if (head->size <= kMaxMessageBytes) {
        const std::string_view payload = Peek(start, head->size).substr(0, head->size);
        if (DigestOf(payload) == head->digest) {
          offset_ = next;
          return Message{head->kind, payload};
        }
      }
    }
    if (may_grow) break;
    if (!head) next = FindFrame(at + 1);
    damaged_bytes_ += next - at;
    offset_ = at = next;
  }
  if (!may_grow) torn_bytes_ += size_ - std::exchange(offset_, size_);
  return std::nullopt;
}

bool SegmentReader::Read(uint64_t offset, uint64_t size, char* out) const {
  if (offset > size_ || size > size_ - offset) return false;
  if (offset < buffer_offset_ || offset + size > buffer_offset_ + buffer_.size()) {
    return ReadFully(file_.get(), offset, size, out);
  }
  buffer_.copy(out, size, offset - buffer_offset_);
  return true;
}

std::string_view SegmentReader::Peek(uint64_t offset, uint64_t size) {
  if (offset < buffer_offset_ || offset + size > buffer_offset_ + buffer_.size()) {
    buffer_offset_ = offset;
    buffer_.resize(std::min(std::max(size, kReadAheadBytes), size_ - offset));
    // What the disk cannot give then fails its checksum, like any other damage.
    if (!ReadFully(file_.get(), offset, buffer_.size(), buffer_.data())) {
      std::ranges::fill(buffer_, '\0');
    }
  }
  return std::string_view(buffer_).substr(offset - buffer_offset_);
}

uint64_t SegmentReader::FindFrame(uint64_t from) {
  while (size_ - from >= kFrameHeadBytes) {
    const std::string_view bytes = Peek(from, kFrameHeadBytes);
    if (DecodeFrameHead(bytes, from)) return from;
    from += std::min(bytes.find(kFrameMarker, 1), bytes.size() - kFrameMarker.size());
  }
  return size_;
}

}  // namespace opjudge::recording
