#include "server/service/parse_cost.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace opjudge {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

// A number or a pointer in an array that grows by doubling.
constexpr uint64_t kSlotBytes = 16;
constexpr uint64_t kStringBytes = sizeof(std::string) + kSlotBytes;
// It may be the first of its message, which then needs a place for such fields.
constexpr uint64_t kUnknownFieldBytes = 128;

class Scanner {
 public:
  Scanner(pb::io::ZeroCopyInputStream& bytes, uint64_t limit) : input_(&bytes), limit_(limit) {}

  uint64_t cost() const { return cost_; }

  bool ScanMessage(const pb::Descriptor& type, int size) {
    cost_ += SizeOf(type) + kSlotBytes;
    const auto [outer, depth_left] = input_.IncrementRecursionDepthAndPushLimit(size);
    if (depth_left < 0) return false;
    while (input_.BytesUntilLimit() > 0 && cost_ <= limit_) {
      if (!ScanField(type, input_.ReadTag())) return false;
    }
    input_.PopLimit(outer);
    input_.DecrementRecursionDepth();
    return true;
  }

 private:
  bool ScanField(const pb::Descriptor& type, uint32_t tag) {
    const pb::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const Wire::WireType wire_type = Wire::GetTagWireType(tag);
    // None of our messages has groups.
    if (wire_type == Wire::WIRETYPE_START_GROUP) return false;
    // Protobuf takes a known field of the wrong wire type for an unknown one.
    const bool is_known =
        field != nullptr &&
        wire_type == Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field->type()));
    if (wire_type != Wire::WIRETYPE_LENGTH_DELIMITED) {
      cost_ += !is_known ? kUnknownFieldBytes : field->is_repeated() ? kSlotBytes : 0;
      return Wire::SkipField(&input_, tag);
    }

    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size) || size > input_.BytesUntilLimit()) return false;
    if (is_known && field->message_type() != nullptr) {
      return ScanMessage(*field->message_type(), size);
    }
    if (field != nullptr && field->is_packable()) {
      cost_ += kSlotBytes * (1 + static_cast<uint64_t>(size));
    } else {
      cost_ += is_known ? kStringBytes : kUnknownFieldBytes;
    }
    return input_.Skip(size);
  }

  uint64_t SizeOf(const pb::Descriptor& type) {
    uint64_t& size = sizes_[&type];
    if (size == 0) {
      size = pb::MessageFactory::generated_factory()->GetPrototype(&type)->SpaceUsedLong();
    }
    return size;
  }

  pb::io::CodedInputStream input_;
  const uint64_t limit_;
  absl::flat_hash_map<const pb::Descriptor*, uint64_t> sizes_;
  uint64_t cost_ = 0;
};

}  // namespace

std::optional<uint64_t> ParseCost(pb::io::ZeroCopyInputStream& bytes, int size,
                                  const pb::Message& prototype, uint64_t limit) {
  Scanner scanner(bytes, limit);
  if (!scanner.ScanMessage(*prototype.GetDescriptor(), size)) return std::nullopt;
  return scanner.cost();
}

}  // namespace opjudge
