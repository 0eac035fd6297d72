// The operators that the device computes, the fallback for all others, and the tests' controls.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <cstdint>
#include <mutex>
#include <random>
#include <set>
#include <string_view>

#include "tests/simulator/gpu_mode.h"
#include "tests/simulator/launch.h"
#include "tests/simulator/streams.h"

namespace opjudge::simulator {
namespace {

using torch::jit::Stack;

// Each name stands for its overloads, and for its in-place and `_foreach_` forms. Random draws do
// not belong here, nor operators whose shapes depend on values: see LaunchKernel.
bool HasKernel(std::string_view name) {
  // clang-format off
  static const std::set<std::string_view> kNames = {
      "_log_softmax", "_log_softmax_backward_data", "_safe_softmax", "_softmax",
      "_softmax_backward_data", "abs", "add", "addcdiv", "addcmul", "addmm", "arange", "bmm", "cat",
      "clamp", "convolution", "convolution_backward", "cos", "div", "embedding",
      "embedding_dense_backward", "eq", "exp", "fill", "gelu", "gelu_backward", "index_select",
      "lerp", "linalg_vector_norm", "masked_fill", "mean", "mm", "mse_loss", "mse_loss_backward",
      "mul", "native_layer_norm", "native_layer_norm_backward", "neg", "nll_loss_backward",
      "nll_loss_forward", "norm", "pow", "reciprocal", "relu", "rsqrt", "sigmoid",
      "sigmoid_backward", "silu", "silu_backward", "sin", "sqrt", "sub", "sum", "tanh",
      "tanh_backward", "threshold_backward", "tril", "where", "zero"};
  // clang-format on
  for (const std::string_view prefix : {"aten::_foreach_", "aten::"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    if (name.ends_with('_')) name.remove_suffix(1);
    return kNames.contains(name);
  }
  return false;
}

// Composites and factories are left to PyTorch, which builds them from the other forms.
bool NeedsKernel(const c10::OperatorHandle& op) {
  return !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op.schema().argumentIndexWithName("device");
}

void LaunchCpuKernel(const c10::OperatorHandle& op, Stack* stack) {
  LaunchKernel(op, *stack, [op](Stack& values) { op.callBoxed(values); });
}

constexpr std::int64_t kMaskAlignmentBits = 128;

// The mask has a bit for each element, in row-major order from the lowest bit of each byte.
at::Tensor ApplyMask(const at::Tensor& values, const at::Tensor& mask, double scale) {
  const at::Tensor kept = at::empty(values.sizes(), at::kBool);
  const auto bytes = mask.accessor<std::uint8_t, 1>();
  bool* const flags = kept.mutable_data_ptr<bool>();
  for (std::int64_t index = 0; index < kept.numel(); ++index) {
    flags[index] = (bytes[index / 8] >> index % 8 & 1) != 0;
  }
  return values.mul(kept).mul_(scale);
}

at::Tensor DrawMask(std::int64_t elements, double keep, std::uint64_t seed) {
  const std::int64_t blocks = (elements + kMaskAlignmentBits - 1) / kMaskAlignmentBits;
  at::Tensor mask = at::zeros({blocks * kMaskAlignmentBits / 8}, at::kByte);
  auto bytes = mask.accessor<std::uint8_t, 1>();
  std::mt19937_64 engine(seed);
  std::bernoulli_distribution kept(keep);
  for (std::int64_t index = 0; index < elements; ++index) {
    if (kept(engine)) bytes[index / 8] |= 1 << index % 8;
  }
  return mask;
}

std::uint64_t DrawSeed() {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::lock_guard lock(generator.mutex());
  return generator.get<at::CPUGeneratorImpl>()->random64();
}

// The seed is drawn at the launch, so the mask does not depend on when the kernel runs.
void LaunchDropout(const c10::OperatorHandle& op, Stack* stack) {
  LaunchKernel(op, *stack, [seed = DrawSeed()](Stack& values) {
    const at::Tensor input = values[0].toTensor();
    const bool training = values[2].toOptional<bool>().value_or(true);
    const double keep = training ? 1 - values[1].toDouble() : 1;
    const at::Tensor mask = DrawMask(input.numel(), keep, seed);
    values = {ApplyMask(input, mask, keep == 0 ? 0 : 1 / keep), mask};
  });
}

void FallBackToCpu(const c10::OperatorHandle& op, Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.schema().name() != gpu_mode.lacks, "sim lacks ", gpu_mode.lacks);
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!HasKernel(name.name)) continue;
    if (const auto op = dispatcher.findSchema(name); op && NeedsKernel(*op)) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<LaunchCpuKernel>());
    }
  }
  library.impl("native_dropout", torch::CppFunction::makeFromBoxedFunction<LaunchDropout>());
  library.impl("native_dropout_backward", Kernel<ApplyMask>());
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<FallBackToCpu>());
}

}  // namespace

// Python calls these through ctypes: as operators, they would be calls for capture to see.
extern "C" {
C10_EXPORT void SimulatorSetFault(const char* op, bool faulty) { SetFault(op, faulty); }
C10_EXPORT std::int64_t SimulatorSynchronizations() { return CountWaits().synchronizations; }
C10_EXPORT std::int64_t SimulatorEventWaits() { return CountWaits().event_waits; }

// These are for gpu_backend.cc.
C10_EXPORT void SimulatorActAsGpu(std::size_t capacity, const char* lacks) {
  gpu_mode = {.on = true, .capacity = capacity, .lacks = lacks};
}
C10_EXPORT const void* SimulatorLocate(const void* address) {
  SynchronizeStream();
  return BehindDecoy(address);
}
}

}  // namespace opjudge::simulator
