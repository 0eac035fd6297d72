#include "client/transport/recording/segment_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/write_all.h"

namespace opjudge::recording {
namespace {

// From this size on, a payload is written from where it lies.
constexpr size_t kMaxCopiedBytes = size_t{64} << 10;
constexpr uint64_t kMaxOffsetFieldBytes = 12;

absl::Status CannotWrite(const std::filesystem::path& path, int error) {
  return absl::ResourceExhaustedError(absl::StrCat("cannot write ", path.native(), ": ",
                                                   std::strerror(error),
                                                   "; name a writable folder with room to spare"));
}

}  // namespace

absl::Status MakeFolder(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::path named = folder.has_filename() ? folder : folder.parent_path();
  std::filesystem::create_directories(named.parent_path(), error);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return CannotWrite(folder, errno);
  if (!std::filesystem::is_directory(folder, error)) return CannotWrite(folder, ENOTDIR);
  if (access(folder.c_str(), W_OK | X_OK) != 0) return CannotWrite(folder, errno);
  return absl::OkStatus();
}

SegmentWriter::SegmentWriter(std::filesystem::path path, const v1::RecordingSource& source)
    : path_(std::move(path)), pending_(EncodePreamble(kVersion)) {
  AddMessage(FrameKind::kSource, source);
}

uint64_t SegmentWriter::MostBytesFor(const v1::Call& call) {
  uint64_t bytes = kFrameHeadBytes + call.ByteSizeLong();
  for (const v1::Blob& blob : call.blobs()) {
    bytes += kFrameHeadBytes + blob.size() + kMaxOffsetFieldBytes;
  }
  return bytes;
}

absl::Status SegmentWriter::AppendCalls(std::span<const v1::Call* const> calls,
                                        const std::byte* memory) {
  v1::Call stored;
  for (const v1::Call* call : calls) {
    stored = *call;
    for (v1::Blob& blob : *stored.mutable_blobs()) {
      Digest digest{};
      blob.hash().copy(digest.data(), digest.size());
      const auto [known, is_new] = blobs_.try_emplace(digest);
      if (is_new) {
        const auto* values = reinterpret_cast<const char*>(memory + blob.offset());
        known->second = AddFrame(FrameKind::kBlob, {values, blob.size()}, digest);
      }
      blob.set_offset(known->second);
    }
    AddMessage(FrameKind::kCall, stored);
  }
  return Commit();
}

absl::Status SegmentWriter::AppendEnd(const v1::RecordingEnd& end) {
  AddMessage(FrameKind::kEnd, end);
  return Commit();
}

absl::Status SegmentWriter::Close() {
  if (!file_.valid()) return absl::OkStatus();
  // NFS reports a full disk no earlier than here.
  const int error = fdatasync(file_.get()) == 0 ? 0 : errno;
  file_ = {};
  if (committed_ == 0) unlink(path_.c_str());
  return error == 0 ? absl::OkStatus() : CannotWrite(path_, error);
}

uint64_t SegmentWriter::AddFrame(FrameKind kind, std::string_view payload, const Digest& digest) {
  pending_ += EncodeFrameHead({kind, payload.size(), digest}, written_ + pending_.size());
  const uint64_t offset = written_ + pending_.size();
  if (kind != FrameKind::kBlob || payload.size() < kMaxCopiedBytes) {
    pending_ += payload;
  } else {
    WritePending();
    Write(payload);
  }
  return offset;
}

void SegmentWriter::AddMessage(FrameKind kind, const google::protobuf::MessageLite& message) {
  const std::string payload = message.SerializeAsString();
  AddFrame(kind, payload, DigestOf(payload));
}

void SegmentWriter::WritePending() {
  Write(pending_);
  pending_.clear();
}

void SegmentWriter::Write(std::string_view bytes) {
  if (error_ == 0 && !file_.valid()) {
    const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) error_ = errno;
    file_ = FileDescriptor(file);
  }
  if (error_ != 0) return;
  std::string_view rest = bytes;
  if (!WriteAll(file_.get(), rest)) error_ = errno;
  written_ += bytes.size() - rest.size();
}

absl::Status SegmentWriter::Commit() {
  WritePending();
  if (error_ == 0) {
    committed_ = written_;
    return absl::OkStatus();
  }
  // If this fails too, a reader finds a torn tail.
  [[maybe_unused]] const int cut = ftruncate(file_.get(), static_cast<off_t>(committed_));
  return CannotWrite(path_, error_);
}

}  // namespace opjudge::recording
