#include "server/report/json.h"

#include <cmath>
#include <random>

#include "common/text.h"
#include "gtest/gtest.h"
#include "rapidjson/document.h"

namespace opjudge {
namespace {

TEST(JsonTest, WritesEveryField) {
  v1::Verdict verdict;
  v1::Origin& origin = *verdict.mutable_origin();
  origin.set_sequence(7);
  origin.set_op("aten::add.Tensor");
  origin.set_rank(1);
  origin.set_step(2);
  origin.set_phase(v1::PHASE_BACKWARD);
  origin.set_module("mlp");
  origin.set_source("train.py:3");
  verdict.set_status(v1::STATUS_FAIL);
  verdict.set_cause(v1::CAUSE_NON_FINITE);
  verdict.set_reason("a \"NaN\"");
  v1::Output& output = *verdict.add_outputs();
  output.set_dtype(v1::DTYPE_BFLOAT16);
  output.add_shape(4);
  output.add_metrics(v1::METRIC_RMSE);
  output.add_values(0.5);
  output.add_metrics(v1::METRIC_MAX_ABS_ERR);
  output.add_values(NAN);
  output.add_metrics(v1::METRIC_ERROR_RATE);  // without a value

  std::string line;
  AppendJsonLine("c0", verdict, line);
  EXPECT_EQ(line, R"({"id":"c0-7","rank":1,"step":2,"op":"aten::add.Tensor","phase":"backward",)"
                  R"("module":"mlp","source":"train.py:3","status":"fail","cause":"non_finite",)"
                  R"("reason":"a \"NaN\"","outputs":[{"dtype":"bfloat16","shape":[4],)"
                  R"("metrics":{"rmse":0.5,"max_abs_err":null}}]})"
                  "\n");
}

TEST(JsonTest, AnyBytesGiveOneValidLine) {
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes(random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    v1::Verdict verdict;
    verdict.set_reason(bytes);
    std::string line;
    AppendJsonLine(bytes, verdict, line);

    ASSERT_EQ(line.find('\n'), line.size() - 1);
    rapidjson::Document parsed;
    ASSERT_FALSE(parsed.Parse<rapidjson::kParseValidateEncodingFlag>(line.c_str()).HasParseError());
    const auto& reason = parsed["reason"];
    ASSERT_EQ(std::string(reason.GetString(), reason.GetStringLength()) == bytes, IsUtf8(bytes));
  }
}

}  // namespace
}  // namespace opjudge
