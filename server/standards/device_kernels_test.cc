// Compares a library of device kernels with the CPU's kernels, on seeded random operands.
#include "server/standards/device_kernels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <format>
#include <random>
#include <set>
#include <vector>

#include "server/standards/calibrated.h"
#include "server/standards/exact.h"
#include "server/standards/metrics.h"
#include "server/standards/test_device.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;
using ::testing::NanSensitiveDoubleEq;

constexpr int64_t kUnitStride = 1;

// An operand, with a copy on the device.
class Array {
 public:
  Array(const DtypeInfo& dtype, const std::vector<uint64_t>& bits) : dtype_(&dtype) {
    const int width = on_host().value_bytes();
    bytes_.resize(bits.size() * width);
    for (size_t i = 0; i < bits.size(); ++i) std::memcpy(&bytes_[i * width], &bits[i], width);
    copy_ = UploadForTest(bytes_);
  }
  Array() = default;

  Values on_host() const { return {bytes_.data(), dtype_}; }
  Values on_device() const { return {copy_.get(), dtype_}; }

 private:
  const DtypeInfo* dtype_ = nullptr;
  std::vector<std::byte> bytes_;
  std::shared_ptr<const void> copy_;
};

struct Case {
  int64_t size;
  Array device, reference, baseline, spread;

  Comparison From(Values (Array::*side)() const) const {
    return {{&size, 1},          {&kUnitStride, 1},  (device.*side)(),
            (reference.*side)(), (baseline.*side)(), (spread.*side)()};
  }
  Comparison on_host() const { return From(&Array::on_host); }
  Comparison on_device() const { return From(&Array::on_device); }
};

Array Floats(const DtypeInfo& dtype, const std::vector<double>& values) {
  std::vector<uint64_t> bits(values.size());
  std::ranges::transform(values, bits.begin(), [&](double value) -> uint64_t {
    if (dtype.bytes == 8) return std::bit_cast<uint64_t>(value);
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  });
  return {dtype, bits};
}

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  bool OneIn(uint64_t n) { return random_() % n == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // An output and its baseline that are nearly right, apart from rare faults and special values.
  Case Make(const DtypeInfo& dtype) {
    const auto size = Pick<int64_t>({0, 1, 7, 127, 129, 512, 1025, 4099, 9001});
    const int64_t count = dtype.kind == DtypeKind::kComplex ? 2 * size : size;
    const auto special_odds = Pick<uint64_t>({3, 700, UINT64_MAX});
    const auto fault_odds = Pick<uint64_t>({2, 700, UINT64_MAX, UINT64_MAX});
    const double offset = Pick({0.0, 0.4, 0.9});
    // Few distinct values make ties for the worst one.
    const auto period = Pick<int64_t>({37, count, count});

    std::vector<uint64_t> device(count), baseline(count);
    std::vector<double> reference(count), spread(count);
    for (int64_t i = 0; i < count; ++i) {
      if (i >= period) {
        device[i] = device[i - period], baseline[i] = baseline[i - period];
        reference[i] = reference[i - period], spread[i] = spread[i - period];
        continue;
      }
      const bool special = OneIn(special_odds);
      const uint64_t right = special ? Special(dtype) : Ordinary(dtype);
      device[i] = OneIn(fault_odds) ? Spoil(right, dtype) : right;
      baseline[i] = OneIn(fault_odds) ? Spoil(right, dtype) : right;
      reference[i] = Values{&right, &dtype}.At(0);
      if (special || !dtype.is_inexact()) continue;
      const double step = RoundingStep(dtype, reference[i]);
      reference[i] += step * offset * std::uniform_real_distribution(-1.0, 1.0)(random_);
      spread[i] = OneIn(2) ? step : 0;
    }
    const DtypeInfo& raised =
        *FindDtype(dtype.fraction_bits > 10 || OneIn(4) ? "float64" : "float32");
    return {size,
            {dtype, device},
            Floats(raised, reference),
            {dtype, baseline},
            OneIn(2) ? Floats(raised, spread) : Array()};
  }

 private:
  static int Width(const DtypeInfo& dtype) { return 8 * Values{.dtype = &dtype}.value_bytes(); }

  uint64_t Ordinary(const DtypeInfo& dtype) {
    if (!dtype.is_inexact()) return random_();
    const uint64_t exponent = random_() % 8 - 3 - dtype.min_exponent;
    const uint64_t fraction = random_() % (uint64_t{1} << dtype.fraction_bits);
    return Sign(dtype) | exponent << dtype.fraction_bits | fraction;
  }

  // Zero, a subnormal, NaN, infinity or the largest number, in the dtypes that have them.
  uint64_t Special(const DtypeInfo& dtype) {
    const uint64_t all = (uint64_t{1} << (Width(dtype) - 1)) - 1;
    const uint64_t infinity = all >> dtype.fraction_bits << dtype.fraction_bits;
    return Sign(dtype) | Pick<uint64_t>({0, 0, 1, all, infinity, infinity - 1});
  }

  uint64_t Sign(const DtypeInfo& dtype) { return random_() % 2 << (Width(dtype) - 1); }

  uint64_t Spoil(uint64_t bits, const DtypeInfo& dtype) {
    return OneIn(8) ? Special(dtype) : bits + Pick({-1, 1, 1, 9});
  }

  std::mt19937_64 random_;
};

// Sums differ by their order.
void ExpectClose(double actual, double expected) {
  if (std::isfinite(expected)) {
    EXPECT_NEAR(actual, expected, 1e-10 * std::abs(expected));
  } else {
    EXPECT_THAT(actual, NanSensitiveDoubleEq(expected));
  }
}

auto CountsOf(const Metrics& metrics) {
  const Sums& sums = metrics.sums;
  return std::tuple(metrics.finite_values, metrics.worst, metrics.stray_non_finite,
                    metrics.first_stray, sums.large_references, sums.lean, sums.baseline_lean,
                    sums.nonzero_references);
}

std::vector<double> SizesOf(const Metrics& metrics) {
  const Sums& sums = metrics.sums;
  return {sums.max_overshoot,
          sums.error.max,
          sums.error.sum_of_squares,
          sums.slack.max,
          sums.slack.sum_of_squares,
          sums.excess_squares,
          sums.noise_squares,
          sums.baseline_excess.max,
          sums.baseline_excess.sum_of_squares,
          metrics.worst_element.device,
          metrics.worst_element.reference,
          metrics.worst_element.spread};
}

void ExpectSameMeasurements(const Assessment& actual, const Assessment& expected) {
  ASSERT_EQ(actual.measurements.size(), expected.measurements.size());
  for (size_t i = 0; i < actual.measurements.size(); ++i) {
    EXPECT_EQ(actual.measurements[i].metric, expected.measurements[i].metric);
    ExpectClose(actual.measurements[i].value, expected.measurements[i].value);
  }
}

std::vector<const DtypeInfo*> AllDtypes() {
  std::vector<const DtypeInfo*> all;
  while (const DtypeInfo* next = FindDtype(static_cast<int>(all.size()) + 1)) all.push_back(next);
  return all;
}

class DeviceKernelsTest : public ::testing::Test {
 protected:
  // Returns the CPU's verdict.
  opjudge_v1_Cause ExpectSameAsCpu(const Case& test, const Tolerance& tolerance) {
    const Metrics expected = Measure(test.on_host(), tolerance);
    const Metrics actual = kernels_.Measure(test.on_device(), tolerance);
    EXPECT_EQ(CountsOf(actual), CountsOf(expected));
    for (size_t i = 0; i < SizesOf(actual).size(); ++i) {
      ExpectClose(SizesOf(actual)[i], SizesOf(expected)[i]);
    }
    const Assessment on_cpu = AssessCalibrated(expected, test.on_host(), tolerance);
    const Assessment on_device = kernels_.AssessCalibrated(actual, test.on_device(), tolerance);
    EXPECT_EQ(on_device.cause, on_cpu.cause);
    ExpectSameMeasurements(on_device, on_cpu);
    return on_cpu.cause;
  }

  DeviceKernels kernels_{TestKernelLibrary(), 0};
};

TEST_F(DeviceKernelsTest, MeasuresEveryFloatDtypeAsTheCpuDoes) {
  std::set<opjudge_v1_Cause> causes;
  for (const DtypeInfo* dtype : AllDtypes()) {
    for (unsigned seed = 0; dtype->is_inexact() && seed < 150 && !HasFailure(); ++seed) {
      SCOPED_TRACE(std::format("{}, seed {}", dtype->name, seed));
      Generator generator(seed * 100 + dtype->dtype);
      Case test = generator.Make(*dtype);
      if (generator.OneIn(2)) test.baseline = {};
      causes.insert(ExpectSameAsCpu(test, {.steps = generator.Pick({0.5, 1.0, 4.0}),
                                           .noise = generator.Pick({0.0, 0x1p-22}),
                                           .accumulates = generator.OneIn(2),
                                           .flush_to_zero = generator.OneIn(2)}));
    }
  }
  EXPECT_THAT(causes,
              ::testing::IsSupersetOf({opjudge_v1_CAUSE_UNSPECIFIED, opjudge_v1_CAUSE_NON_FINITE,
                                       opjudge_v1_CAUSE_WORST_ELEMENT}));
}

TEST_F(DeviceKernelsTest, ComparesEveryDtypeExactlyAsTheCpuDoes) {
  for (const DtypeInfo* dtype : AllDtypes()) {
    std::set<bool> outcomes;
    for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
      SCOPED_TRACE(std::format("{}, seed {}", dtype->name, seed));
      Generator generator(seed * 100 + dtype->dtype);
      Case test = generator.Make(*dtype);
      if (generator.OneIn(2)) test.reference = {};
      const bool flush = generator.OneIn(2);
      const Assessment expected = AssessExact(test.on_host(), flush);
      const Assessment actual = kernels_.AssessExact(test.on_device(), flush);
      EXPECT_EQ(actual.passed(), expected.passed());
      ExpectSameMeasurements(actual, expected);
      outcomes.insert(expected.passed());
    }
    EXPECT_EQ(outcomes.size(), 2) << dtype->name;
  }
}

TEST_F(DeviceKernelsTest, FindsTheFirstOfEqualFaultsOnAFullGridInEveryRun) {
  constexpr int64_t kSize = 2'200'003;
  std::vector<double> values(kSize);
  for (int64_t i = 0; i < kSize; ++i) values[i] = 1 + static_cast<double>(i % 1000) / 1000;
  Case test{.size = kSize, .reference = Floats(*FindDtype("float64"), values)};
  // The later faults belong to earlier threads.
  for (const int64_t index : {999'001, 1'049'001, 2'200'001}) values[index] = 3;
  test.device = Floats(*FindDtype("float32"), values);

  EXPECT_EQ(ExpectSameAsCpu(test, {}), opjudge_v1_CAUSE_WORST_ELEMENT);
  const Metrics metrics = kernels_.Measure(test.on_device(), {});
  EXPECT_EQ(metrics.worst, 999'001);
  EXPECT_EQ(SizesOf(kernels_.Measure(test.on_device(), {})), SizesOf(metrics));
}

TEST_F(DeviceKernelsTest, GathersAnyNumberOfValues) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> bits(1000);
  std::ranges::generate(bits, random);
  for (const DtypeInfo* dtype : AllDtypes()) {
    const Array array(*dtype, bits);
    for (const size_t count : {0, 1, 256, 700}) {
      std::vector<int64_t> indices(count);
      std::ranges::generate(indices, [&] { return random() % bits.size(); });
      const std::vector<double> gathered = kernels_.Gather(array.on_device(), indices);
      ASSERT_EQ(gathered.size(), count);
      for (size_t i = 0; i < count; ++i) {
        ASSERT_THAT(gathered[i], NanSensitiveDoubleEq(array.on_host().At(indices[i])));
      }
    }
  }
}

TEST(KernelLibraryTest, AMissingOrForeignLibraryIsAnErrorWithItsCure) {
  for (const char* library : {"./absent.so", "libm.so.6"}) {
    EXPECT_THAT([&] { return DeviceKernels(library, 0); },
                ::testing::ThrowsMessage<DeviceKernelError>(HasSubstr("./dev cuda")));
  }
}

}  // namespace
}  // namespace opjudge
