// The metrics kernel's speed on one core, as a share of that core's plain read bandwidth.
#include <benchmark/benchmark.h>
#include <hwy/base.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <random>
#include <vector>

#include "server/standards/exact.h"
#include "server/standards/metrics.h"

namespace opjudge {
namespace {

// The smallest case reads 384 MiB, far more than a cache holds.
constexpr int64_t kValues = 1 << 26;
constexpr int64_t kUnitStride = 1;

// Normally distributed values, which are the same for each `T` apart from its rounding.
template <typename T>
std::vector<T> Normal() {
  constexpr int64_t kPeriod = 1 << 16;
  std::mt19937 generator(1);
  std::normal_distribution<double> normal;
  std::vector<T> values(kValues);
  std::generate_n(values.begin(), kPeriod,
                  [&] { return hwy::ConvertScalarTo<T>(normal(generator)); });
  for (int64_t i = kPeriod; i < kValues; i += kPeriod) {
    std::copy_n(values.begin(), kPeriod, values.begin() + i);
  }
  return values;
}

// The least work that reads every byte, with the widest vectors that the processor has.
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
uint64_t ReadPlainly(const uint64_t* words, size_t count) {
  uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < count; ++i) sum += words[i];
  return sum;
}

template <typename Work>
double CpuSeconds(Work work) {
  const std::clock_t start = std::clock();
  benchmark::DoNotOptimize(work());
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

// Reads the operands plainly and with the kernel in turn, so that both meet the same neighbours.
template <typename Kernel>
void Race(benchmark::State& state, const Comparison& comparison, Kernel kernel) {
  int64_t bytes = 0;
  double read_seconds = 0;
  double kernel_seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (const Values& operand : {comparison.device, comparison.reference, comparison.baseline}) {
      if (!operand.present()) continue;
      const int64_t size = kValues * operand.value_bytes();
      bytes += size;
      read_seconds += CpuSeconds([&] {
        return ReadPlainly(static_cast<const uint64_t*>(operand.data), size / sizeof(uint64_t));
      });
    }
    const double seconds = CpuSeconds(kernel);
    state.SetIterationTime(seconds);
    kernel_seconds += seconds;
  }
  const double gigabytes = static_cast<double>(bytes) / 1e9;
  state.counters["kernel_GB/s"] = gigabytes / kernel_seconds;
  state.counters["read_GB/s"] = gigabytes / read_seconds;
  state.counters["share_%"] = 100 * read_seconds / kernel_seconds;
}

template <typename T>
Values Of(const std::vector<T>& values) {
  const char* name = sizeof(T) == 8 ? "float64" : "float32";
  if constexpr (sizeof(T) == 2) name = hwy::IsSame<T, hwy::float16_t>() ? "float16" : "bfloat16";
  return {values.data(), FindDtype(name)};
}

template <typename Output, typename Raised>
void Calibrated(benchmark::State& state) {
  const bool has_baseline = state.range(0) != 0;
  const std::vector<Output> device = Normal<Output>();
  const std::vector<Raised> reference = Normal<Raised>();
  const std::vector<Output> baseline = has_baseline ? device : std::vector<Output>();
  const Comparison comparison{{&kValues, 1},
                              {&kUnitStride, 1},
                              Of(device),
                              Of(reference),
                              has_baseline ? Of(baseline) : Values()};
  Race(state, comparison, [&] { return Measure(comparison, {.noise = 0x1p-22}); });
}

void Exact(benchmark::State& state) {
  const std::vector<float> device = Normal<float>();
  const std::vector<float> baseline = Normal<float>();
  const Comparison comparison{{&kValues, 1}, {&kUnitStride, 1}, Of(device), {}, Of(baseline)};
  Race(state, comparison, [&] { return AssessExact(comparison, false).passed(); });
}

void Timed(benchmark::Benchmark* benchmark) {
  benchmark->UseManualTime()->Iterations(10)->Unit(benchmark::kMillisecond);
}

void WithAndWithoutBaseline(benchmark::Benchmark* benchmark) {
  Timed(benchmark->ArgName("baseline")->Arg(0)->Arg(1));
}

BENCHMARK(Calibrated<float, double>)->Name("float32")->Apply(WithAndWithoutBaseline);
BENCHMARK(Calibrated<hwy::bfloat16_t, float>)->Name("bfloat16")->Apply(WithAndWithoutBaseline);
BENCHMARK(Calibrated<hwy::float16_t, float>)->Name("float16")->Apply(WithAndWithoutBaseline);
BENCHMARK(Exact)->Name("exact")->Apply(Timed);

}  // namespace
}  // namespace opjudge
