#include "client/transport/request_writer.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"

namespace opjudge {
namespace {

constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
constexpr uint64_t kFullRequestBytes = uint64_t{1} << 20;
// Below this, a copy is cheaper than lending the bytes.
constexpr uint64_t kMinLentBytes = uint64_t{8} << 10;
// Roughly what names a blob on the wire.
constexpr uint64_t kHeaderBytes = 32;

}  // namespace

RequestWriter::RequestWriter(Rpc& stream, std::shared_ptr<SharedMemory> memory)
    : stream_(stream),
      memory_(std::move(memory)),
      request_(Arena::Create<v1::JudgeRequest>(&arena_)) {}

void RequestWriter::AddEvictions(std::span<const BlobKey> keys) {
  for (const BlobKey& key : keys) request_->add_evictions(HashOf(key));
  bytes_ += keys.size() * kHeaderBytes;
}

bool RequestWriter::AddBlob(const v1::Blob& blob) {
  std::string_view rest(reinterpret_cast<const char*>(memory_->data() + blob.offset()),
                        blob.size());
  do {
    v1::Chunk* chunk = request_->add_chunks();
    if (rest.size() == blob.size()) *chunk->mutable_blob() = blob;
    const std::string_view data = rest.substr(0, kChunkBytes);
    rest.remove_prefix(data.size());
    if (data.size() < kMinLentBytes) {
      chunk->set_data(data);
    } else {
      // gRPC may hold on to the bytes after the stream has ended.
      chunk->set_data(absl::MakeCordFromExternal(data, [mapping = memory_] {}));
    }
    if (!Grow(kHeaderBytes + data.size())) return false;
  } while (!rest.empty());
  return true;
}

bool RequestWriter::AddCall(const CapturedCall& call) {
  if (lenders_.empty() || lenders_.back() != call.arena) lenders_.push_back(call.arena);
  request_->mutable_calls()->UnsafeArenaAddAllocated(call.call);
  return Grow(call.message_bytes);
}

void RequestWriter::AddWithheldCall(v1::WithheldCall call) {
  bytes_ += call.ByteSizeLong();
  *request_->add_withheld_calls() = std::move(call);
}

bool RequestWriter::Grow(uint64_t bytes) {
  bytes_ += bytes;
  return bytes_ < kFullRequestBytes || Flush();
}

bool RequestWriter::Flush() {
  if (bytes_ == 0) return true;
  const bool written = stream_.Write(*request_);
  arena_.Reset();
  request_ = Arena::Create<v1::JudgeRequest>(&arena_);
  bytes_ = 0;
  lenders_.clear();
  return written;
}

}  // namespace opjudge
