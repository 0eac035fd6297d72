#include "client/transport/recording/spool.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace opjudge::recording {
namespace {

// Bounds the memory that finds equal blobs.
constexpr size_t kMaxBlobsInSegment = 200'000;

}  // namespace

Spool::Spool(std::filesystem::path recording, v1::RecordingSource source, Quota& quota,
             uint64_t segment_bytes)
    : recording_(std::move(recording)),
      folder_(recording_ / source.client()),
      source_(std::move(source)),
      quota_(quota),
      segment_bytes_(segment_bytes) {}

absl::Status Spool::Append(std::span<const v1::Call* const> calls, const std::byte* memory,
                           Quota::Cap cap) {
  uint64_t taken = 0;
  for (const v1::Call* call : calls) taken += SegmentWriter::MostBytesFor(*call);
  if (!writer_) {
    ABSL_RETURN_IF_ERROR(MakeFolders());
    taken += kPreambleBytes + kFrameHeadBytes + source_.ByteSizeLong();
  }
  ABSL_RETURN_IF_ERROR(quota_.Take(taken, folder_, cap));
  if (!writer_) {
    open_ = {.first = calls.front()->origin().sequence()};
    writer_.emplace(folder_ / SegmentName(open_.first), source_);
  }
  const absl::Status status = writer_->AppendCalls(calls, memory);
  quota_.Return(taken - (writer_->bytes() - open_.bytes));
  open_.bytes = writer_->bytes();
  if (status.ok()) open_.end = calls.back()->origin().sequence() + 1;
  if (!status.ok() || open_.bytes >= segment_bytes_ || writer_->blobs() >= kMaxBlobsInSegment)
    Seal();
  return status;
}

void Spool::Seal() {
  if (!writer_) return;
  late_error_.Update(writer_->Close());
  writer_.reset();
  std::lock_guard lock(mutex_);
  if (open_.bytes > 0) sealed_.push_back(open_);
}

absl::Status Spool::Finish(const v1::Account& account, uint64_t settled) {
  Seal();
  absl::Status status = late_error_;
  Discard(settled);
  v1::RecordingEnd end;
  *end.mutable_account() = account;
  {
    std::lock_guard lock(mutex_);
    end.set_judged_earlier(sealed_.empty() ? settled : std::min(settled, sealed_.front().first));
  }
  ABSL_RETURN_IF_ERROR(MakeFolders());
  SegmentWriter last(folder_ / SegmentName(kEndSegment), source_);
  status.Update(last.AppendEnd(end));
  status.Update(last.Close());
  return status;
}

uint64_t Spool::Discard(uint64_t settled) {
  uint64_t bytes = 0;
  std::lock_guard lock(mutex_);
  for (; !sealed_.empty() && sealed_.front().end <= settled; sealed_.pop_front()) {
    unlink((folder_ / SegmentName(sealed_.front().first)).c_str());
    bytes += sealed_.front().bytes;
  }
  quota_.Return(bytes);
  return bytes;
}

void Spool::RemoveFolder() const { rmdir(folder_.c_str()); }

std::optional<uint64_t> Spool::sealed_end() const {
  std::lock_guard lock(mutex_);
  return sealed_.empty() ? std::nullopt : std::optional(sealed_.back().end);
}

absl::Status Spool::MakeFolders() const {
  ABSL_RETURN_IF_ERROR(MakeFolder(recording_));
  return MakeFolder(folder_);
}

}  // namespace opjudge::recording
