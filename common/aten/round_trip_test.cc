#include <ATen/ops/arange.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "common/aten/decode.h"
#include "common/aten/encode.h"
#include "common/aten/pack.h"
#include "common/upb.h"

namespace opjudge {
namespace {

using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class RoundTripTest : public ::testing::Test {
 protected:
  // Encodes the arguments under the client's schema, and binds them to the server's.
  DecodedCall Trip(const char* client, const std::vector<c10::IValue>& arguments,
                   const char* server) {
    const c10::FunctionSchema schema = torch::jit::parseSchema(client);
    ValueEncoder encoder(arena_.get());
    opjudge_v1_Call* call = opjudge_v1_Call_new(arena_.get());
    opjudge_v1_Call_set_schema(call, Borrow(client));
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const c10::Argument& formal = schema.arguments()[index];
      opjudge_v1_Argument* argument = opjudge_v1_Call_add_arguments(call, arena_.get());
      opjudge_v1_Argument_set_name(argument, Borrow(formal.name()));
      opjudge_v1_Argument_set_value(argument,
                                    encoder.Encode(arguments[index], formal.real_type().get()));
    }
    uint64_t offset = 0;
    for (const at::Tensor& tensor : encoder.TakeTensors()) {
      opjudge_v1_Blob_set_offset(opjudge_v1_Call_add_blobs(call, arena_.get()), offset);
      Pack(tensor, memory_.data() + offset);
      offset += PackedBytes(tensor);
    }
    return {*call, memory_.data(), torch::jit::parseSchema(server)};
  }

 private:
  Arena arena_ = NewArena();
  std::vector<std::byte> memory_ = std::vector<std::byte>(1 << 20);
};

TEST_F(RoundTripTest, ValuesStridesOffsetsAndAliasingSurvive) {
  constexpr const char* kSchema = "t::op(Tensor view, Tensor base, Tensor other) -> ()";
  const at::Tensor base = at::arange(256, at::kFloat);
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<int64_t> sizes(below(5));
    std::vector<int64_t> strides(sizes.size());
    for (int64_t& size : sizes) size = below(5);
    for (int64_t& stride : strides) stride = below(12);
    at::Tensor view = base.as_strided(sizes, strides, below(50));
    if (trial % 4 == 0) view = view._neg_view();

    const DecodedCall call = Trip(kSchema, {view, base, base.clone()}, kSchema);
    const auto layout = [&](int index) {
      return call.LayoutOf(call.arguments()[index].toTensor());
    };
    ASSERT_TRUE(call.arguments()[0].toTensor().equal(view)) << view;
    EXPECT_THAT(Items(opjudge_v1_Tensor_strides, layout(0)), ElementsAreArray(strides));
    EXPECT_EQ(opjudge_v1_Tensor_storage_offset(layout(0)), view.storage_offset());
    EXPECT_EQ(opjudge_v1_Tensor_storage(layout(0)), opjudge_v1_Tensor_storage(layout(1)));
    EXPECT_NE(opjudge_v1_Tensor_storage(layout(0)), opjudge_v1_Tensor_storage(layout(2)));
  }
}

TEST_F(RoundTripTest, ArgumentsBindByNameAcrossVersions) {
  const DecodedCall call =
      Trip("t::op(int a, ScalarType? dtype, bool newer=False) -> ()", {3, c10::kHalf, false},
           "t::op(ScalarType? dtype, int a, float older=0.5) -> ()");
  EXPECT_EQ(call.arguments(), (std::vector<c10::IValue>{c10::kHalf, 3, 0.5}));
}

TEST_F(RoundTripTest, AnUnknownArgumentThatMattersIsRefused) {
  EXPECT_THAT([&] { Trip("t::op(bool newer=False) -> ()", {true}, "t::op() -> ()"); },
              ThrowsMessage<BindError>(HasSubstr("`newer`")));
}

TEST_F(RoundTripTest, AWrongTypeIsRefused) {
  EXPECT_THAT([&] { Trip("t::op(int a) -> ()", {99}, "t::op(ScalarType a) -> ()"); },
              ThrowsMessage<BindError>(HasSubstr("`a`")));
}

}  // namespace
}  // namespace opjudge
