// From the bytes of a stream's requests, through validation, into a blob cache. Each request has
// two bytes of length before it. Aborts if a worker could be handed something unsafe.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "common/dtype.h"
#include "common/layout.h"
#include "common/wire/blob_hash.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/service/admit.h"
#include "server/service/parse_cost.h"
#include "server/service/telemetry.h"
#include "server/service/validate.h"

namespace opjudge {
namespace {

constexpr uint64_t kMemoryBytes = uint64_t{1} << 20;

void Require(bool holds) {
  if (!holds) std::abort();
}

// Finds the last byte that a worker would read.
void CheckValue(const v1::Value& value, const v1::Call& call) {
  for (const v1::Value& item : value.list().items()) CheckValue(item, call);
  if (!value.has_tensor()) return;
  const v1::Tensor& tensor = value.tensor();
  const std::span<const int64_t> sizes(tensor.sizes().data(), tensor.sizes_size());
  const auto strides = PackedStrides(sizes, tensor.strides());
  const auto bytes = SpannedElements(sizes, strides).value() * FindDtype(tensor.dtype())->bytes;
  Require(std::cmp_less_equal(bytes, call.blobs().at(static_cast<int>(tensor.blob())).size()));
}

void CheckCall(const v1::Call& call, const SharedMemory& memory) {
  for (const v1::Blob& blob : call.blobs()) {
    Require(blob.offset() <= memory.size() && blob.size() <= memory.size() - blob.offset());
    const auto* bytes = reinterpret_cast<const char*>(memory.data() + blob.offset());
    Require(HashOf(HashBlob({bytes, blob.size()})) == blob.hash());
  }
  for (const v1::Argument& argument : call.arguments()) {
    CheckValue(argument.value(), call);
    CheckValue(argument.mutated(), call);
  }
  for (const v1::Value& result : call.results()) CheckValue(result, call);
}

// False if the stream ends.
bool Feed(std::string_view bytes, Admission& admission, BlobStore& blobs) {
  const int size = static_cast<int>(bytes.size());
  google::protobuf::io::ArrayInputStream input(bytes.data(), size);
  const auto cost = ParseCost(input, size, v1::JudgeRequest::default_instance(), kMaxParsedBytes);
  Require(cost.value_or(0) <= kMaxParseCostPerByte * (bytes.size() + 2));

  const grpc::Slice slice(bytes.data(), bytes.size());
  grpc::ByteBuffer buffer(&slice, 1);
  const absl::StatusOr<Request> request = ParseRequest(buffer);
  if (!request.ok()) return false;
  const absl::StatusOr<Admitted> admitted = admission.Admit(*request);
  Require(std::cmp_less_equal(Counted().held_bytes.load(), kMemoryBytes));
  if (!admitted.ok()) return false;

  Require(std::cmp_equal(admitted->calls.calls.size() + admitted->skips.verdicts.size(),
                         request->message->calls_size() + request->message->withheld_calls_size()));
  for (const v1::Verdict* skip : admitted->skips.verdicts) {
    Require(skip->ByteSizeLong() < 4 * kMaxNoteBytes);
  }
  for (const v1::Call* call : admitted->calls.calls) {
    CheckCall(*call, *blobs.memory());
    // The others stay unanswered.
    if (call->origin().sequence() % 4 != 3) blobs.Unpin(*call);
  }
  return true;
}

void FeedStream(std::string_view bytes) {
  Budget budget({.window_bytes = 5 * WindowCharge(0), .memory_bytes = kMemoryBytes});
  const auto blobs = NewBlobCache(budget, "").value();
  Admission admission(*blobs, kMemoryBytes);
  while (bytes.size() >= 2) {
    const size_t size = static_cast<uint8_t>(bytes[0]) + 256 * static_cast<uint8_t>(bytes[1]);
    const std::string_view request = bytes.substr(2, size);
    bytes.remove_prefix(2 + request.size());
    if (!Feed(request, admission, *blobs)) return;
  }
}

}  // namespace
}  // namespace opjudge

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  opjudge::FeedStream({reinterpret_cast<const char*>(data), size});
  opjudge::Require(opjudge::Counted().held_bytes == 0);
  return 0;
}
