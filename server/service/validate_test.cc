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
  return std::string(ValidateCall(call, /*memory_bytes=*/1 << 20).message());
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

TEST(ValidateTest, LooksIntoRerunsAndWhatIsToBeSubstituted) {
  const auto with_rerun = [](const std::string& rerun) {
    return Problem("arguments {} results {} self_check { reruns { " + rerun + " } }");
  };
  EXPECT_EQ(with_rerun("results {} mutated {}"), "");
  EXPECT_THAT(with_rerun("results {} mutated {} mutated {}"), HasSubstr("other outputs"));
  EXPECT_THAT(with_rerun("results {} mutated { " + Floats("sizes: 7 strides: 1") + " }"),
              HasSubstr("a rerun's output has 7"));
  EXPECT_EQ(Problem("substituted_blobs: 0"), "");
  EXPECT_THAT(Problem("substituted_blobs: 1"), HasSubstr("does not have"));
  EXPECT_THAT(Problem("substituted_blobs: [0, 0]"), HasSubstr("does not have"));
}

TEST(ValidateTest, BoundsNesting) {
  std::string value = "integer: 1";
  for (int i = 0; i < kMaxListDepth; ++i) value.insert(0, "list { items { ").append(" } }");
  EXPECT_EQ(Problem("results { " + value + " }"), "");
  EXPECT_THAT(Problem("results { list { items { " + value + " } } }"), HasSubstr("nests"));
}

TEST(ValidateTest, RefusesAnArgumentThatIsGivenTwice) {
  EXPECT_EQ(Problem("arguments { name: 'a' } arguments {} arguments { name: 'a' position: 1 }"),
            "argument 'a' is given twice");
  EXPECT_EQ(Problem("arguments { position: 1 } arguments { position: 1 }"),
            "argument 1 is given twice");
  EXPECT_EQ(Problem("arguments { name: 'a' } arguments {} arguments { position: 1 }"), "");
}

TEST(ValidateTest, BoundsTexts) {
  const auto bounded = [](const std::string& before, size_t limit, const std::string& after) {
    EXPECT_EQ(Problem(before + ": '" + std::string(limit, 'x') + "'" + after), "");
    EXPECT_THAT(Problem(before + ": '" + std::string(limit + 1, 'x') + "'" + after),
                HasSubstr("of more than"));
  };
  bounded("schema", kMaxTextBytes, "");
  bounded("results { text", kMaxTextBytes, "}");
  bounded("standard", kMaxNameBytes, "");
  for (const char* field :
       {"arguments { name", "results { device", "results { layout", "results { memory_format"}) {
    bounded(field, kMaxNameBytes, "}");
  }
  bounded("results { tensor { dtype: DTYPE_INT8 sizes: 24 strides: 1 device", kMaxNameBytes, "}}");
}

TEST(ValidateTest, BoundsLists) {
  const auto bounded = [](int limit, const auto& add) {
    v1::Call call;
    call.mutable_origin()->set_op("aten::x");
    call.add_results()->mutable_list();
    for (int i = 0; i < limit; ++i) add(call, i);
    EXPECT_TRUE(ValidateCall(call, 0).ok());
    add(call, limit);
    EXPECT_THAT(ValidateCall(call, 0).message(), HasSubstr("more than"));
  };
  bounded(kMaxArguments, [](v1::Call& call, int i) { call.add_arguments()->set_position(i); });
  bounded(kMaxArguments - 1, [](v1::Call& call, int) { call.add_results(); });
  bounded(kMaxListItems, [](v1::Call& call, int) { call.add_blobs(); });
  bounded(kMaxListItems,
          [](v1::Call& call, int) { call.mutable_results(0)->mutable_list()->add_items(); });
}

TEST(ValidateTest, RefusesImpossibleNumericsAndDraws) {
  EXPECT_EQ(Problem("numerics { default_dtype: DTYPE_BFLOAT16 matmul_fraction_bits: 23 }"), "");
  EXPECT_THAT(Problem("numerics { default_dtype: DTYPE_INT8 }"), HasSubstr("default dtype"));
  EXPECT_THAT(Problem("numerics { default_dtype: 99 }"), HasSubstr("default dtype"));
  EXPECT_THAT(Problem("numerics { convolution_fraction_bits: 24 }"), HasSubstr("fraction bits"));
  EXPECT_THAT(Problem("draw { twin { twin {} } }"), HasSubstr("twin"));
}

TEST(ValidateTest, AddsUpWhatResultsExpandTo) {
  const std::string half = "items { " + Floats("sizes: 131072 strides: 0") + " } ";
  EXPECT_EQ(Problem("results { list { " + half + half + "} }", 4), "");
  EXPECT_THAT(Problem("results { list { " + half + half + half + "} }", 4), HasSubstr("expand"));
}

}  // namespace
}  // namespace opjudge
