#include <ATen/core/dispatch/Dispatcher.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <format>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/upb.h"
#include "server/bench_functions/registry.h"
#include "server/replay/judge.h"
#include "server/replay/operator_cache.h"
#include "server/replay/operator_table.h"
#include "upb/mem/arena.hpp"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(OperatorTableTest, ListsEachNameOnceAndOnlyWhatLibtorchHas) {
  std::set<std::string> known;
  for (const c10::OperatorName& op : c10::Dispatcher::singleton().getAllOpNames()) {
    known.emplace(BaseName(op.name));
  }
  std::set<std::string_view> listed;
  for (const Rule& rule : AllRules()) {
    for (const std::string_view name : NamesOf(rule)) {
      EXPECT_TRUE(!name.empty() && known.contains(std::string(name))) << name;
      EXPECT_TRUE(listed.insert(name).second) << name;
    }
  }
}

TEST(OperatorTableTest, AllFormsOfAnOperatorShareItsRule) {
  ASSERT_NE(FindRule("aten::add"), nullptr);
  for (const char* op : {"aten::add_.Tensor", "aten::add.out", "aten::_foreach_add_.List"}) {
    EXPECT_EQ(FindRule(op), FindRule("aten::add")) << op;
  }
}

TEST(OperatorTableTest, LeavesOutWhatReachesBeyondItsTensors) {
  for (const char* op : {"aten::from_file", "aten::_print", "aten::set_.source_Tensor",
                         "aten::as_strided", "other::add"}) {
    EXPECT_EQ(FindRule(op), nullptr) << op;
  }
}

TEST(OperatorCacheTest, KeepsSomeSchemasButNotAllThatAClientInvents) {
  const bench::Registry no_bench;
  OperatorCache operators(no_bench);
  const auto stand_in = [&](int number) {
    return operators.StandIn(
        std::format("vendor::op{}(Tensor {}) -> Tensor", number, std::string(1000, 'x')));
  };
  const std::weak_ptr<const Operator> first = stand_in(0);
  const std::shared_ptr<const Operator> in_use = stand_in(1);
  EXPECT_EQ(stand_in(0), first.lock());
  for (int number = 2; number < 300; ++number) stand_in(number);
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(in_use->schema->name(), "vendor::op1");
}

class JudgeTest : public ::testing::Test {
 protected:
  using Value = opjudge_v1_Value*;

  // A vector of float32 or int64, unless `sizes` and `strides` say otherwise.
  template <typename T = float>
  Value Tensor(const std::vector<T>& values, std::vector<int64_t> sizes = {},
               const std::vector<int64_t>& strides = {1}) {
    if (sizes.empty()) sizes = {std::ssize(values)};
    Value value = opjudge_v1_Value_new(arena());
    opjudge_v1_Tensor* tensor = opjudge_v1_Value_mutable_tensor(value, arena());
    opjudge_v1_Tensor_set_dtype(
        tensor, std::is_same_v<T, float> ? opjudge_v1_DTYPE_FLOAT32 : opjudge_v1_DTYPE_INT64);
    for (const int64_t size : sizes) opjudge_v1_Tensor_add_sizes(tensor, size, arena());
    for (const int64_t stride : strides) opjudge_v1_Tensor_add_strides(tensor, stride, arena());
    opjudge_v1_Tensor_set_blob(tensor, offsets_.size());
    offsets_.push_back(memory_.size() * sizeof(int64_t));
    memory_.resize(memory_.size() + values.size());
    std::memcpy(memory_.data() + memory_.size() - values.size(), values.data(),
                values.size() * sizeof(T));
    return value;
  }

  Value Indices(const std::vector<int64_t>& values) { return Tensor(values); }

  Value Integer(int64_t number) {
    Value value = opjudge_v1_Value_new(arena());
    opjudge_v1_Value_set_integer(value, number);
    return value;
  }

  Value List(const std::vector<Value>& items) {
    Value value = opjudge_v1_Value_new(arena());
    opjudge_v1_ValueList* list = opjudge_v1_Value_mutable_list(value, arena());
    std::ranges::copy(items, opjudge_v1_ValueList_resize_items(list, items.size(), arena()));
    return value;
  }

  Value InStorage(uint32_t storage, Value value) {
    opjudge_v1_Tensor_set_storage(opjudge_v1_Value_mutable_tensor(value, arena()), storage);
    return value;
  }

  // `mutated` is the first argument after the call.
  Verdict Decide(std::string_view op, const std::vector<Value>& arguments,
                 const std::vector<Value>& results, Value mutated = nullptr) {
    static const bench::Registry kNoBench;
    static Judge judge(1, kNoBench);
    opjudge_v1_Call* call = opjudge_v1_Call_new(arena());
    opjudge_v1_Origin_set_op(opjudge_v1_Call_mutable_origin(call, arena()), Borrow(op));
    opjudge_v1_Call_set_numerics(call, numerics_);
    for (size_t position = 0; position < arguments.size(); ++position) {
      opjudge_v1_Argument* argument = opjudge_v1_Call_add_arguments(call, arena());
      opjudge_v1_Argument_set_position(argument, position);
      opjudge_v1_Argument_set_value(argument, arguments[position]);
      if (position == 0 && mutated != nullptr) opjudge_v1_Argument_set_mutated(argument, mutated);
    }
    std::ranges::copy(results, opjudge_v1_Call_resize_results(call, results.size(), arena()));
    for (const uint64_t offset : offsets_) {
      opjudge_v1_Blob_set_offset(opjudge_v1_Call_add_blobs(call, arena()), offset);
    }
    const std::vector<int64_t> before = memory_;
    Verdict verdict = judge.Decide(*call, reinterpret_cast<const std::byte*>(memory_.data()));
    EXPECT_EQ(memory_, before) << "the replay wrote to the client's memory";
    return verdict;
  }

  upb_Arena* arena() { return arena_.ptr(); }

  upb::Arena arena_;
  opjudge_v1_Numerics* numerics_ = opjudge_v1_Numerics_new(arena());
  std::vector<int64_t> memory_;
  std::vector<uint64_t> offsets_;
};

MATCHER(Passes, "") {
  *result_listener << arg.reason;
  return arg.status == opjudge_v1_STATUS_PASS;
}

TEST_F(JudgeTest, AMathFunctionMayBeAStepOffButNotAThousand) {
  const float right = std::tanh(0.5F);
  EXPECT_THAT(Decide("aten::tanh", {Tensor({0.5})}, {Tensor({std::nextafter(right, 1.0F)})}),
              Passes());
  const Verdict verdict = Decide("aten::tanh", {Tensor({0.5})}, {Tensor({right * 1.0001F})});
  EXPECT_EQ(verdict.cause, opjudge_v1_CAUSE_WORST_ELEMENT);
  EXPECT_THAT(verdict.reason, HasSubstr("element [0] is 0.46216"));
}

TEST_F(JudgeTest, PlainAdditionMayNotBeAStepOff) {
  EXPECT_EQ(
      Decide("aten::add.Tensor", {Tensor({1}), Tensor({2})}, {Tensor({std::nextafter(3.0F, 4.0F)})})
          .cause,
      opjudge_v1_CAUSE_INEXACT);
}

TEST_F(JudgeTest, JitterExcusesCancellationThatTheBaselineEscapes) {
  const auto product = [&](float claimed) {
    return Decide("aten::mv", {Tensor({4097, -4096}, {1, 2}, {2, 1}), Tensor({1, 1})},
                  {Tensor({claimed})});
  };
  EXPECT_THAT(product(1.0002), Passes());
  EXPECT_EQ(product(1.1).status, opjudge_v1_STATUS_FAIL);
}

TEST_F(JudgeTest, Tf32PassesOnlyIfDeclared) {
  const auto product = [&] {
    return Decide("aten::mv", {Tensor({1.0004}, {1, 1}, {1, 1}), Tensor({1})}, {Tensor({1})});
  };
  EXPECT_EQ(product().status, opjudge_v1_STATUS_FAIL);
  opjudge_v1_Numerics_set_matmul_fraction_bits(numerics_, 10);
  EXPECT_THAT(product(), Passes());
}

TEST_F(JudgeTest, TheLayoutOfAResultDoesNotMatter) {
  EXPECT_THAT(Decide("aten::neg", {Tensor({1, 2, 3, 4}, {2, 2}, {2, 1})},
                     {Tensor({-1, -3, -2, -4}, {2, 2}, {1, 2})}),
              Passes());
}

TEST_F(JudgeTest, AWrongCountShapeOrDtypeIsAStructuralFault) {
  EXPECT_THAT(Decide("aten::exp", {Tensor({0})}, {Tensor({1})}), Passes());
  for (const std::vector<Value>& results :
       {std::vector{Tensor({1}), Tensor({1})}, {Tensor({1, 1})}, {Indices({1})}}) {
    EXPECT_EQ(Decide("aten::exp", {Tensor({0})}, results).cause, opjudge_v1_CAUSE_STRUCTURE);
  }
}

TEST_F(JudgeTest, AnInPlaceWriteMustLand) {
  Value written = Tensor({-1});
  EXPECT_EQ(Decide("aten::neg_", {Tensor({1})}, {written}, written).outputs.size(), 1);
  EXPECT_THAT(Decide("aten::neg_", {Tensor({1})}, {written}, Tensor({1})).reason,
              HasSubstr("argument `self`"));
}

TEST_F(JudgeTest, ArgumentsThatSharedMemoryDoSoInTheReplay) {
  const auto negate_twice = [&](uint32_t second_storage, float claimed) {
    return Decide("aten::_foreach_neg_",
                  {List({InStorage(1, Tensor({5})), InStorage(second_storage, Tensor({5}))})}, {},
                  List({Tensor({claimed}), Tensor({claimed})}));
  };
  EXPECT_THAT(negate_twice(1, 5), Passes());
  EXPECT_THAT(negate_twice(2, -5), Passes());
}

TEST_F(JudgeTest, TiesMayBreakEitherWay) {
  const auto top_two = [&](const std::vector<int64_t>& indices) {
    return Decide("aten::topk", {Tensor({7, 1, 7}), Integer(2)}, {Tensor({7, 7}), Indices(indices)})
        .status;
  };
  EXPECT_EQ(top_two({0, 2}), opjudge_v1_STATUS_PASS);
  EXPECT_EQ(top_two({2, 0}), opjudge_v1_STATUS_PASS);
  EXPECT_EQ(top_two({0, 0}), opjudge_v1_STATUS_FAIL);
  EXPECT_EQ(top_two({0, 1}), opjudge_v1_STATUS_FAIL);
  EXPECT_EQ(top_two({0, 3}), opjudge_v1_STATUS_FAIL);
}

TEST_F(JudgeTest, DuplicateIndicesExcuseOnlyTheContestedElement) {
  const auto scatter = [&](const std::vector<float>& claimed) {
    return Decide("aten::scatter.src",
                  {Tensor({0, 0}), Integer(0), Indices({0, 0}), Tensor({1, 2})}, {Tensor(claimed)})
        .status;
  };
  EXPECT_EQ(scatter({1, 0}), opjudge_v1_STATUS_PASS);
  EXPECT_EQ(scatter({3, 0}), opjudge_v1_STATUS_FAIL);
  EXPECT_EQ(scatter({2, 1}), opjudge_v1_STATUS_FAIL);
}

TEST_F(JudgeTest, WhatCannotBeJudgedIsASkipWithItsCause) {
  const auto cause = [&](std::string_view op, const std::vector<Value>& arguments) {
    const Verdict verdict = Decide(op, arguments, {Tensor({1})});
    EXPECT_EQ(verdict.status, opjudge_v1_STATUS_SKIP) << op;
    EXPECT_THAT(verdict.outputs.at(0).shape, ElementsAre(1)) << op;
    return verdict.cause;
  };
  EXPECT_EQ(cause("vendor::fused", {}), opjudge_v1_CAUSE_UNKNOWN_OPERATOR);
  EXPECT_EQ(cause("aten::from_file", {}), opjudge_v1_CAUSE_NO_RULE);
  EXPECT_EQ(cause("aten::exp", {}), opjudge_v1_CAUSE_INVALID_CALL);
  EXPECT_EQ(cause("aten::mm", {Tensor({1}), Tensor({1})}), opjudge_v1_CAUSE_NOT_REPLAYABLE);
  EXPECT_EQ(cause("aten::sum", {Tensor({1}, {int64_t{1} << 50}, {0})}),
            opjudge_v1_CAUSE_RESOURCE_LIMIT);
  EXPECT_EQ(Decide("aten::exp", {Tensor({1})}, {}).cause, opjudge_v1_CAUSE_NOTHING_TO_COMPARE);
}

}  // namespace
}  // namespace opjudge
