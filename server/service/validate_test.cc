#include "server/service/validate.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

// What is wrong with a call that has these fields and one blob.
std::string Problem(const std::string& fields, int blob_bytes = 24) {
  v1::Call call;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      absl::StrCat("origin { op: 'aten::x' } blobs { size: ", blob_bytes, " } ", fields), &call));
  return std::string(ValidateCall(call).message());
}

std::string Floats(const std::string& layout) {
  return "tensor { dtype: DTYPE_FLOAT32 " + layout + " }";
}

std::string TensorProblem(const std::string& layout, int blob_bytes = 24) {
  return Problem("arguments { name: 'self' value { " + Floats(layout) + " } }", blob_bytes);
}

TEST(ValidateTest, AcceptsStridedExpandedEmptyAndScalarTensors) {
  EXPECT_EQ(TensorProblem("sizes: [2, 3] strides: [1, 10] storage_offset: 7"), "");
  EXPECT_EQ(TensorProblem("sizes: [1000, 6] strides: [0, 1]"), "");
  EXPECT_EQ(TensorProblem("sizes: [0, 3] strides: [3, 1]", 0), "");
  EXPECT_EQ(TensorProblem("", 4), "");
}

TEST(ValidateTest, RefusesABlobOfAnotherSize) {
  EXPECT_EQ(TensorProblem("sizes: 7 strides: 1"),
            "argument 'self' has 7 values of float32 in a blob of 24 bytes");
}

TEST(ValidateTest, RefusesImpossibleLayouts) {
  EXPECT_THAT(TensorProblem("sizes: [2, 3] strides: 1"), HasSubstr("impossible"));
  EXPECT_THAT(TensorProblem("sizes: 6 strides: -1"), HasSubstr("impossible"));
  EXPECT_THAT(TensorProblem("sizes: 6 strides: 1 storage_offset: -1"), HasSubstr("outside"));
  EXPECT_THAT(TensorProblem("sizes: 6 strides: 1000000000000000000"), HasSubstr("outside"));
  EXPECT_THAT(TensorProblem("sizes: 6 strides: 1 blob: 1"), HasSubstr("names blob 1 of 1"));
  std::string deep;
  for (int i = 0; i <= kMaxRank; ++i) deep += "sizes: 1 strides: 1 ";
  EXPECT_THAT(TensorProblem(deep, 4), HasSubstr("dimensions"));
}

TEST(ValidateTest, RefusesUnknownDtypes) {
  EXPECT_THAT(Problem("results { tensor { dtype: 999 } }"), HasSubstr("unknown dtype 999"));
  EXPECT_THAT(Problem("arguments { value { dtype: 999 } }"), HasSubstr("unknown dtype 999"));
}

TEST(ValidateTest, LooksIntoResultsMutationsAndLists) {
  const std::string bad = Floats("sizes: 7 strides: 1");
  EXPECT_THAT(Problem("results { list { items { " + bad + " } } }"), HasSubstr("result 0 has 7"));
  EXPECT_THAT(Problem("arguments { position: 2 mutated { " + bad + " } }"),
              HasSubstr("argument 2 has 7"));
}

TEST(ValidateTest, BoundsNesting) {
  std::string value = "integer: 1";
  for (int i = 0; i < kMaxListDepth; ++i) value.insert(0, "list { items { ").append(" } }");
  EXPECT_EQ(Problem("results { " + value + " }"), "");
  EXPECT_THAT(Problem("results { list { items { " + value + " } } }"), HasSubstr("nests"));
}

}  // namespace
}  // namespace opjudge
