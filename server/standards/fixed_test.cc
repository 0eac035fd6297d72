#include "server/standards/fixed.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "server/standards/metrics.h"

namespace opjudge {
namespace {

constexpr int64_t kUnitStride = 1;

// A float32 output that starts as the correctly rounded reference, like its baseline.
struct Sample {
  Sample(int64_t count, int exponent) : size(count) {
    std::mt19937 generator(count);
    std::normal_distribution<double> normal;
    for (int64_t i = 0; i < count; ++i)
      reference.push_back(std::ldexp(normal(generator), exponent));
    device.assign(reference.begin(), reference.end());
    baseline = device;
  }

  Comparison comparison() const {
    return {.sizes = {&size, 1},
            .strides = {&kUnitStride, 1},
            .device = {device.data(), FindDtype("float32")},
            .reference = {reference.data(), FindDtype("float64")},
            .baseline = {baseline.data(), FindDtype("float32")}};
  }

  Survey SurveyFor(Method method) const {
    Survey survey(PlanSurvey({method}, "", comparison()));
    Measure(comparison(), survey);
    return survey;
  }

  opjudge_v1_Status StatusBy(Method method) const {
    return GradeFixed({method}, SurveyFor(method), comparison()).status;
  }

  int64_t size;
  std::vector<double> reference;
  std::vector<float> device;
  std::vector<float> baseline;
};

TEST(FixedTest, CorrectRoundingPassesAndOneNanFailsAtAnySizeAndScale) {
  for (const Method method :
       {Method::kLadder, Method::kBinary, Method::kAbsolute, Method::kUlp, Method::kThousandth,
        Method::kAccumulative, Method::kBenchmark, Method::kCann}) {
    for (const int64_t count : {1, 7, 512, 513, 20001}) {
      for (const int exponent : {-140, -30, 0, 100}) {
        SCOPED_TRACE(testing::Message()
                     << static_cast<int>(method) << " " << count << " " << exponent);
        Sample sample(count, exponent);
        EXPECT_EQ(sample.StatusBy(method), opjudge_v1_STATUS_PASS);
        sample.device.back() = NAN;
        EXPECT_EQ(sample.StatusBy(method), opjudge_v1_STATUS_FAIL);
        sample.reference.back() = NAN;
        EXPECT_EQ(sample.StatusBy(method), opjudge_v1_STATUS_PASS);
      }
    }
  }
}

TEST(FixedTest, LadderSeesDoubledValuesAtAnyScale) {
  for (const int exponent : {-45, -30, -17, 0, 100}) {
    Sample sample(1000, exponent);
    for (float& value : sample.device) value *= 2;
    EXPECT_EQ(sample.StatusBy(Method::kLadder), opjudge_v1_STATUS_FAIL) << exponent;
  }
}

TEST(FixedTest, EveryInstructionSetAgreesWithPlainArithmetic) {
  Sample sample(1301, 0);
  double product = 0, device_squares = 0, reference_squares = 0, above = 0;
  for (int i = 0; i < sample.size; ++i) {
    // Each block has its own scale.
    sample.reference[i] *= i + 1;
    sample.device[i] = static_cast<float>(sample.reference[i] + (i % 3 == 0 ? 50 : 0));
    product += sample.device[i] * sample.reference[i];
    device_squares += std::pow(sample.device[i], 2);
    reference_squares += std::pow(sample.reference[i], 2);
    above += i % 3 == 0 ? 1 : 0;
  }
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const Tally tally = sample.SurveyFor(Method::kLadder).device();
    EXPECT_NEAR(tally.angle.Cosine(), product / std::sqrt(device_squares * reference_squares),
                1e-13);
    EXPECT_EQ(tally.above, above);
    EXPECT_EQ(tally.below, 0);
    EXPECT_EQ(tally.dual_misses[1], above);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CriterionTest, FollowsMsprobesListsUnderEitherName) {
  const auto choose = [](std::string_view op) {
    return ChooseCriterion(Standard::kMsprobeThreeWay, ApiName(op), *FindDtype("float16"));
  };
  EXPECT_EQ(choose("aten::add_.Tensor"), Criterion{Method::kAbsolute});
  EXPECT_EQ(choose("aten::pow.Tensor_Scalar"), choose("Torch.square"));
  EXPECT_EQ(choose("torch.nn.functional.linear"), Criterion{Method::kUlp});
  EXPECT_EQ(choose("aten::convolution"), Criterion{Method::kThousandth});
  EXPECT_EQ(choose("Functional.relu"), Criterion{Method::kBinary});
  EXPECT_EQ(choose("aten::relu_"), Criterion{Method::kBenchmark});
  EXPECT_EQ(choose("aten::native_layer_norm"), (Criterion{Method::kBenchmark, 2}));
  EXPECT_EQ(choose("NPU.npu_fusion_attention"), (Criterion{Method::kBenchmark, 1}));
}

}  // namespace
}  // namespace opjudge
