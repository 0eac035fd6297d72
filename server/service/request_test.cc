#include "server/service/request.h"

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/wire/blob_hash.h"
#include "gmock/gmock.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "gtest/gtest.h"
#include "server/service/parse_cost.h"
#include "server/service/telemetry.h"
#include "server/service/validate.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opjudge {
namespace {

absl::StatusOr<Request> Parse(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  grpc::ByteBuffer buffer(&slice, 1);
  return ParseRequest(buffer);
}

std::string Repeated(const std::string& piece, size_t bytes) {
  std::string all = piece;
  while (all.size() < bytes) all += all;
  all.resize(bytes / piece.size() * piece.size());
  return all;
}

// A field of any message that holds `contents`.
std::string Field(int number, const std::string& contents) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, contents);
  std::string bytes;
  EXPECT_TRUE(fields.SerializeToString(&bytes));
  return bytes;
}

// Requests of about this size that take the most memory.
std::vector<std::string> Bombs(size_t bytes) {
  const auto in_result = [](const std::string& value) { return Field(4, Field(4, value)); };
  return {
      Repeated(Field(4, ""), bytes),                        // calls
      Repeated(Field(2, ""), bytes),                        // evictions
      Repeated(Field(3, ""), bytes),                        // chunks
      Repeated(Field(15, ""), bytes),                       // unknown fields
      Repeated(Field(3, Field(15, "")), bytes),             // each in a message of its own
      in_result(Field(8, Repeated(Field(1, ""), bytes))),   // the items of a list
      in_result(Field(1, Field(2, Repeated("\1", bytes))))  // sizes
  };
}

TEST(RequestTest, AMessageOfTinyPartsIsRefusedBeforeItIsParsed) {
  for (const std::string& bomb : Bombs(kMaxMessageBytes / 2)) {
    EXPECT_THAT(Parse(bomb).status().message(), testing::HasSubstr("once parsed"));
  }
}

TEST(RequestTest, TheEstimateCoversWhatParsingTakes) {
  for (const std::string& bomb : Bombs(kMaxParsedBytes / kMaxParseCostPerByte / 8)) {
    const int size = static_cast<int>(bomb.size());
    google::protobuf::io::ArrayInputStream input(bomb.data(), size);
    const uint64_t cost =
        ParseCost(input, size, v1::JudgeRequest::default_instance(), kMaxParsedBytes).value();
    v1::JudgeRequest request;
    ASSERT_TRUE(request.ParseFromString(bomb));
    EXPECT_LE(request.SpaceUsedLong(), cost);
    EXPECT_LE(cost, kMaxParseCostPerByte * bomb.size());
  }
}

void AddTensor(v1::Call& call, v1::Value& value, const std::string& bytes) {
  v1::Tensor& tensor = *value.mutable_tensor();
  tensor.set_dtype(v1::DTYPE_FLOAT16);
  for (const int64_t size : {int64_t{3}, std::ssize(bytes) / 2}) tensor.add_sizes(size);
  for (const int64_t stride : {0, 1}) tensor.add_strides(stride);
  tensor.set_device("npu");
  tensor.set_blob(call.blobs_size());
  v1::Blob& blob = *call.add_blobs();
  blob.set_size(bytes.size());
  blob.set_hash(HashOf(HashBlob(bytes)));
}

TEST(RequestTest, TheLargestDescriptionThatAClientSendsIsAccepted) {
  Arena arena;
  auto* request = Arena::Create<v1::JudgeRequest>(&arena);
  v1::Call& call = *request->add_calls();
  call.mutable_origin()->set_op("aten::_foreach_add");
  v1::ValueList& list = *call.add_results()->mutable_list();
  for (int i = 0; i < 750'000; ++i) AddTensor(call, *list.add_items(), "ab");
  const std::string bytes = request->SerializeAsString();
  ASSERT_GT(bytes.size(), kMaxMessageBytes / 2);
  const absl::StatusOr<Request> parsed = Parse(bytes);
  ASSERT_EQ(parsed.status(), absl::OkStatus());
  EXPECT_EQ(ValidateCall(parsed->message->calls(0), 1 << 30), absl::OkStatus());
}

// Six requests for the fuzzer, each of which sends a blob, uses it, and evicts the one before.
std::string ValidStream() {
  std::string stream;
  std::string last_hash;
  for (int i = 0; i < 6; ++i) {
    const std::string bytes(2 + 2 * i, 'x');
    v1::JudgeRequest request;
    v1::Call& call = *request.add_calls();
    call.mutable_origin()->set_op("add");
    call.mutable_origin()->set_sequence(4UL * i);
    AddTensor(call, *call.add_arguments()->mutable_value(), bytes);
    AddTensor(call, *call.add_results()->mutable_list()->add_items(), bytes);
    *request.add_chunks()->mutable_blob() = call.blobs(0);
    request.add_chunks()->set_data(bytes);
    if (i > 0) request.add_evictions(last_hash);
    last_hash = call.blobs(0).hash();
    const std::string message = request.SerializeAsString();
    stream += {static_cast<char>(message.size()), static_cast<char>(message.size() >> 8)};
    stream += message;
  }
  return stream;
}

TEST(RequestTest, NoMutationGetsSomethingUnsafeToAWorker) {
  // The bytes of tensors in the calls that were admitted.
  const auto admitted = [](const std::string& stream) {
    const int64_t before = Counted().tensor_bytes;
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(stream.data()), stream.size());
    return Counted().tensor_bytes - before;
  };
  const std::string valid = ValidStream();
  ASSERT_EQ(admitted(valid), 84);
  std::mt19937 random(1);
  constexpr int kTrials = 5000;
  int harmed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string stream = valid;
    for (int edits = 1 + trial % 3; edits > 0; --edits) {
      stream[random() % stream.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 8));
    }
    harmed += admitted(stream) < 84 ? 1 : 0;
  }
  EXPECT_GT(harmed, kTrials / 2);
  EXPECT_LT(harmed, kTrials);
}

}  // namespace
}  // namespace opjudge
