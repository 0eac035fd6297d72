#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "server/standards/calibrated.h"
#include "server/standards/exact.h"
#include "server/standards/metrics.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

const DtypeInfo* const kBfloat16 = FindDtype("bfloat16");
constexpr int64_t kUnitStride = 1;

Values Of(const std::vector<uint16_t>& values) { return {values.data(), kBfloat16}; }
Values Of(const std::vector<float>& values) { return {values.data(), FindDtype("float32")}; }
Values Of(const std::vector<double>& values) { return {values.data(), FindDtype("float64")}; }
Values Of(const std::vector<int64_t>& values) { return {values.data(), FindDtype("int64")}; }

std::vector<float> Normal(size_t count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

// Adding half a step before the cut rounds; adding nothing truncates.
std::vector<uint16_t> ToBfloat16(const std::vector<float>& values, uint32_t before_cut = 0x8000) {
  std::vector<uint16_t> narrow;
  narrow.reserve(values.size());
  for (const float value : values) {
    narrow.push_back((std::bit_cast<uint32_t>(value) + before_cut) >> 16);
  }
  return narrow;
}

struct Setting {
  Tolerance tolerance;
  Values baseline;
  Values spread;
};

template <typename Device, typename Reference>
Assessment Calibrated(const Device& device, const Reference& reference, Setting setting = {}) {
  const int64_t size = std::ssize(device);
  const Comparison comparison{{&size, 1},    {&kUnitStride, 1}, Of(device),
                              Of(reference), setting.baseline,  setting.spread};
  return AssessCalibrated(Measure(comparison, setting.tolerance), comparison, setting.tolerance);
}

template <typename T>
Assessment Exact(const std::vector<T>& device, const std::vector<T>& baseline,
                 Values reference = {}, bool flush = false) {
  const int64_t size = std::ssize(device);
  return AssessExact({{&size, 1}, {&kUnitStride, 1}, Of(device), reference, Of(baseline)}, flush);
}

double Get(const Assessment& assessment, opjudge_v1_Metric metric) {
  return std::ranges::find(assessment.measurements, metric, &Measurement::metric)->value;
}

TEST(ValuesTest, DecodesTheEdgesOfNarrowFloats) {
  const auto decode = [](std::string_view dtype, uint16_t bits) {
    return Values{&bits, FindDtype(dtype)}.At(0);
  };
  EXPECT_EQ(decode("float16", 0x7BFF), 65504);
  EXPECT_EQ(decode("float16", 0x8001), -0x1p-24);
  EXPECT_EQ(decode("float16", 0xFC00), -HUGE_VAL);
  EXPECT_EQ(decode("float8_e4m3fn", 0x7E), 448);
  EXPECT_TRUE(std::isnan(decode("float8_e4m3fn", 0x7F)));
  EXPECT_EQ(decode("float8_e4m3fnuz", 0x7F), 240);
  EXPECT_TRUE(std::isnan(decode("float8_e5m2fnuz", 0x80)));
  EXPECT_EQ(decode("float8_e8m0fnu", 127), 1);
  EXPECT_EQ(decode("int8", 0xFF), -1);
}

TEST(ValuesTest, LocatesAnElementOfATransposedMatrix) {
  const std::vector<int64_t> sizes = {3, 4};
  const std::vector<int64_t> strides = {1, 3};
  EXPECT_EQ((Comparison{sizes, strides, {nullptr, kBfloat16}}.Locate(7)), "element [1, 2]");
}

TEST(ExactTest, ComparesFloatsByValue) {
  EXPECT_TRUE(Exact<float>({-0.0F, NAN}, {0.0F, -NAN}).passed());
  EXPECT_EQ(Exact<float>({NAN}, {1}).cause, opjudge_v1_CAUSE_NON_FINITE);
}

TEST(ExactTest, TellsApartIntegersThatADoubleCannot) {
  const Assessment assessment = Exact<int64_t>({7, INT64_MAX}, {7, INT64_MAX - 1});
  EXPECT_THAT(assessment.reason, HasSubstr("element [1] is 9223372036854775807 but must be"));
  EXPECT_EQ(Get(assessment, opjudge_v1_METRIC_ERROR_RATE), 0.5);
}

TEST(ExactTest, AcceptsANearestNeighbourOfTheReferenceOnly) {
  const std::vector<double> tie = {1 + 0x1p-24};
  EXPECT_TRUE(Exact<float>({1 + 0x1p-23F}, {1}, Of(tie)).passed());
  const std::vector<double> one = {1};
  EXPECT_FALSE(Exact<float>({1 - 0x1p-24F}, {1}, Of(one)).passed());
}

TEST(ExactTest, AcceptsAFlushedSubnormalOnlyIfDeclared) {
  EXPECT_FALSE(Exact<float>({0}, {1e-40F}).passed());
  EXPECT_TRUE(Exact<float>({0}, {1e-40F}, {}, /*flush=*/true).passed());
}

// Each test runs on every instruction set that this processor has.
class CalibratedTest : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};
INSTANTIATE_TEST_SUITE_P(Targets, CalibratedTest,
                         ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST_P(CalibratedTest, LoadsEveryHalfPrecisionNumberAsTheScalarCodeDoes) {
  std::vector<uint16_t> all(1 << 16);
  for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = bits;
  for (const char* dtype : {"float16", "bfloat16"}) {
    const Values values{all.data(), FindDtype(dtype)};
    Lane lane;
    for (int64_t begin = 0; begin < std::ssize(all); begin += kBlockValues) {
      LoadLane(values, begin, kBlockValues, lane);
      for (int i = 0; i < kBlockValues; ++i) {
        ASSERT_THAT(lane[i], ::testing::NanSensitiveDoubleEq(values.At(begin + i))) << begin + i;
      }
    }
  }
}

TEST_P(CalibratedTest, CorrectRoundingPassesAtAnyLength) {
  for (const size_t count : {0, 1, 7, 511, 512, 513, 5000}) {
    const std::vector<float> reference = Normal(count, count);
    EXPECT_EQ(Calibrated(ToBfloat16(reference), reference).reason, "") << count;
  }
}

TEST_P(CalibratedTest, FindsOneFlippedBitWhereverItIs) {
  const std::vector<float> reference = Normal(1029, 1);
  for (const int index : {0, 511, 512, 1028}) {
    std::vector<uint16_t> device = ToBfloat16(reference);
    device[index] ^= 4;
    const Assessment assessment = Calibrated(device, reference);
    EXPECT_EQ(assessment.cause, opjudge_v1_CAUSE_WORST_ELEMENT);
    EXPECT_THAT(assessment.reason, HasSubstr("[" + std::to_string(index) + "]"));
  }
}

TEST_P(CalibratedTest, TruncationIsBiasUnlessTheBaselineSharesIt) {
  const std::vector<float> reference = Normal(2000, 2);
  const std::vector<uint16_t> truncated = ToBfloat16(reference, 0);
  const Assessment assessment = Calibrated(truncated, reference, {{.steps = 3}});
  EXPECT_EQ(assessment.cause, opjudge_v1_CAUSE_BIAS);
  EXPECT_THAT(assessment.reason, HasSubstr("toward zero"));
  EXPECT_TRUE(Calibrated(truncated, reference, {{.steps = 3}, Of(truncated)}).passed());
}

TEST_P(CalibratedTest, ErrorsThatAllUseTheirWholeAllowanceFailTheRms) {
  std::vector<float> reference = Normal(2000, 3);
  for (float& value : reference) value = 1.5F + value / 16;  // all with one step
  std::vector<uint16_t> device = ToBfloat16(reference);
  for (size_t i = 0; i < device.size(); ++i) device[i] += i % 2 == 0 ? 7 : -7;
  EXPECT_EQ(Calibrated(device, reference, {{.steps = 12}}).cause, opjudge_v1_CAUSE_RMS);
}

TEST_P(CalibratedTest, APowerOfTwoChangesNoRatio) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::vector<float> reference = Normal(700, seed);
    std::vector<float> device = Normal(700, seed + 100);
    for (size_t i = 0; i < device.size(); ++i) device[i] = reference[i] + device[i] * 1e-7F * seed;
    const Setting setting{{.noise = 0x1p-22, .accumulates = true}};
    const Assessment before = Calibrated(device, reference, setting);
    for (float& value : reference) value *= 0x1p-20F;
    for (float& value : device) value *= 0x1p-20F;
    const Assessment after = Calibrated(device, reference, setting);
    EXPECT_EQ(before.cause, after.cause);
    for (const auto metric : {opjudge_v1_METRIC_WORST_RATIO, opjudge_v1_METRIC_RMS_RATIO}) {
      EXPECT_EQ(Get(before, metric), Get(after, metric));
    }
  }
}

TEST_P(CalibratedTest, FindsAFaultInDoublesWhoseSquaresOverflow) {
  const Setting setting{{.noise = 0x1p-50, .accumulates = true, .allow_bias = true}};
  for (const int exponent : {0, 500, 600, 1000}) {
    std::vector<double> reference;
    std::vector<double> device;
    for (const float value : Normal(700, exponent)) {
      reference.push_back(std::ldexp(double{value}, exponent));
      device.push_back(std::nextafter(reference.back(), 0));
    }
    EXPECT_EQ(Calibrated(device, reference, setting).reason, "") << exponent;
    device[333] *= 2;
    EXPECT_EQ(Calibrated(device, reference, setting).cause, opjudge_v1_CAUSE_WORST_ELEMENT)
        << exponent;
  }
}

TEST_P(CalibratedTest, TheBaselineAndTheSpreadEachWidenTheAllowance) {
  const std::vector<double> reference = {1, 2};
  const std::vector<float> device = {1.001, 2};
  const std::vector<float> baseline = {1, 2.001};
  const std::vector<double> spread = {0.001, 0};
  EXPECT_FALSE(Calibrated(device, reference).passed());
  EXPECT_TRUE(Calibrated(device, reference, {.baseline = Of(baseline)}).passed());
  EXPECT_TRUE(Calibrated(device, reference, {.spread = Of(spread)}).passed());
}

TEST_P(CalibratedTest, NonFiniteValuesNeedAnExcuse) {
  const auto cause = [](float device, double reference, bool accumulates = false) {
    return Calibrated(std::vector{1.0F, device}, std::vector{1.0, reference},
                      {{.accumulates = accumulates}})
        .cause;
  };
  EXPECT_EQ(cause(NAN, NAN), opjudge_v1_CAUSE_UNSPECIFIED);
  EXPECT_EQ(cause(INFINITY, 1e39), opjudge_v1_CAUSE_UNSPECIFIED);
  EXPECT_EQ(cause(NAN, HUGE_VAL, /*accumulates=*/true), opjudge_v1_CAUSE_UNSPECIFIED);
  EXPECT_EQ(cause(NAN, HUGE_VAL), opjudge_v1_CAUSE_NON_FINITE);
  EXPECT_EQ(cause(-INFINITY, 1e39), opjudge_v1_CAUSE_NON_FINITE);
  EXPECT_EQ(cause(INFINITY, 1e38), opjudge_v1_CAUSE_NON_FINITE);
  EXPECT_EQ(cause(0, NAN), opjudge_v1_CAUSE_NON_FINITE);
}

TEST_P(CalibratedTest, MasksHideNoFaultBesideThem) {
  const Setting setting{{.noise = 0x1p-22, .accumulates = true}};
  for (const float mask : {-INFINITY, -3.4e38F}) {
    EXPECT_EQ(Calibrated(std::vector{mask, 1.01F}, std::vector{mask, 1.0F}, setting).cause,
              opjudge_v1_CAUSE_WORST_ELEMENT);
  }
}

TEST_P(CalibratedTest, AZeroThatIsRightIsNeverTheWorstValue) {
  // With no slack, the zero and the subnormal overshoot alike.
  const std::vector<float> values = {0, 0x1p-140F};
  const int64_t size = 2;
  EXPECT_EQ(Measure({{&size, 1}, {&kUnitStride, 1}, Of(values), Of(values)}, {.steps = 0.5}).worst,
            1);
}

TEST_P(CalibratedTest, RmseLeavesOutSmallReferences) {
  const Assessment assessment =
      Calibrated(std::vector<float>{4, 6, 9}, std::vector<double>{1, 2, 1e-9});
  EXPECT_NEAR(Get(assessment, opjudge_v1_METRIC_MAX_ABS_ERR), 9, 1e-8);
  EXPECT_DOUBLE_EQ(Get(assessment, opjudge_v1_METRIC_RMSE),
                   std::sqrt(25.0 / 3 * (3 / (2 + 1e-4) + 1e-4)));
}

}  // namespace
}  // namespace opjudge
