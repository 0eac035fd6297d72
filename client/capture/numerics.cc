#include "client/capture/numerics.h"

#include <ATen/Context.h>
#include <torch/headeronly/version.h>

#include <atomic>
#include <limits>

#include "common/dtype.h"

namespace opjudge {
namespace {

constexpr uint32_t kHf32FractionBits = 11;
constexpr uint32_t kBfloat16FractionBits = 7;

constinit std::atomic<void (*)()> read_backend = nullptr;
constinit std::atomic<uint32_t> backend_matmul_bits = 0;
constinit std::atomic<uint32_t> backend_convolution_bits = 0;

enum class Family { kMatmul, kConvolution };

// PyTorch 2.9 and 2.10 each changed how these switches are read.
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10

uint32_t FractionBits(Family family, bool on_cpu) {
  const at::Float32Precision precision = at::globalContext().float32Precision(
      on_cpu ? at::Float32Backend::MKLDNN : at::Float32Backend::CUDA,
      family == Family::kMatmul ? at::Float32Op::MATMUL : at::Float32Op::CONV);
  if (precision == at::Float32Precision::BF16) return kBfloat16FractionBits;
  return precision == at::Float32Precision::TF32 ? kTf32FractionBits : 0;
}

bool IsReduced(at::CuBLASReductionOption option) {
  return option == at::CuBLASReductionOption::AllowReducedPrecisionWithSplitK;
}

#else

uint32_t FractionBits(Family family, bool on_cpu) {
  const at::Context& context = at::globalContext();
#if TORCH_VERSION_MINOR == 9
  const std::string precision = context.float32Precision(
      on_cpu ? "mkldnn" : "cuda", family == Family::kMatmul ? "matmul" : "conv");
  if (precision == "bf16") return kBfloat16FractionBits;
  return precision == "tf32" ? kTf32FractionBits : 0;
#else
  if (family == Family::kConvolution) {
    return !on_cpu && context.allowTF32CuDNN() ? kTf32FractionBits : 0;
  }
  if (!on_cpu) return context.allowTF32CuBLAS() ? kTf32FractionBits : 0;
  const bool medium = context.float32MatmulPrecision() == at::Float32MatmulPrecision::MEDIUM;
  return medium ? kBfloat16FractionBits : 0;
#endif
}

bool IsReduced(bool allowed) { return allowed; }

#endif

uint32_t MatmulBits(bool on_cpu) {
  const uint32_t own = on_cpu ? FractionBits(Family::kMatmul, true) : 0;
  // CUDA's switch is also PyTorch's general one, `set_float32_matmul_precision`.
  return own != 0 ? own : FractionBits(Family::kMatmul, false);
}

uint32_t ConvolutionBits(bool on_cpu) { return FractionBits(Family::kConvolution, on_cpu); }

// `torch.set_flush_denormal` sets a mode of the processor, which only arithmetic shows everywhere.
bool ThreadFlushesToZero() {
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  const volatile float half = smallest_normal / 2;
  return half == 0;
}

}  // namespace

void Numerics::WriteTo(opjudge_v1_Numerics* message) const {
  opjudge_v1_Numerics_set_matmul_fraction_bits(message, matmul_fraction_bits);
  opjudge_v1_Numerics_set_convolution_fraction_bits(message, convolution_fraction_bits);
  opjudge_v1_Numerics_set_reduced_float16_reduction(message, reduced_float16_reduction);
  opjudge_v1_Numerics_set_reduced_bfloat16_reduction(message, reduced_bfloat16_reduction);
  opjudge_v1_Numerics_set_flush_to_zero(message, flush_to_zero);
}

Numerics CurrentNumerics(c10::DeviceType device) {
  const at::Context& context = at::globalContext();
  switch (device) {
    case c10::kCPU:
      return {.matmul_fraction_bits = MatmulBits(true),
              .convolution_fraction_bits = ConvolutionBits(true),
              .reduced_float16_reduction = context.allowFP16ReductionCPU(),
              .flush_to_zero = ThreadFlushesToZero()};
    case c10::kCUDA:
      return {.matmul_fraction_bits = MatmulBits(false),
              .convolution_fraction_bits = ConvolutionBits(false),
              .reduced_float16_reduction = IsReduced(context.allowFP16ReductionCuBLAS()),
              .reduced_bfloat16_reduction = IsReduced(context.allowBF16ReductionCuBLAS())};
    default: {
      const uint32_t general = MatmulBits(false);
      return {.matmul_fraction_bits = general != 0 ? general : backend_matmul_bits.load(),
              .convolution_fraction_bits = backend_convolution_bits};
    }
  }
}

void SetBackendReader(void (*read)()) { read_backend = read; }

void RefreshBackendNumerics() {
  if (const auto read = read_backend.load()) read();
}

void DeclareHf32(bool in_products, bool in_convolutions) {
  backend_matmul_bits = in_products ? kHf32FractionBits : 0;
  backend_convolution_bits = in_convolutions ? kHf32FractionBits : 0;
}

}  // namespace opjudge
