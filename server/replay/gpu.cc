#include "server/replay/gpu.h"

#include <ATen/Context.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/ones.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/ScopeExit.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <functional>
#include <string>

#include "common/upb.h"
#include "server/replay/claims.h"
#include "server/replay/device_blobs.h"
#include "server/replay/failure.h"
#include "server/replay/parts.h"
#include "server/replay/trial.h"

namespace opjudge {
namespace {

constexpr size_t kMaxForms = 1 << 16;
// The rest of the GPU's memory is for replays, which need several times their calls' bytes.
constexpr uint64_t kBlobShare = 4;

uint64_t BlobBytes(const opjudge_v1_Call& call) {
  uint64_t bytes = 0;
  for (const opjudge_v1_Blob* blob : Items(opjudge_v1_Call_blobs, &call)) {
    bytes += opjudge_v1_Blob_size(blob);
  }
  return bytes;
}

uint64_t FormOf(const Invocation& call) {
  return Signature(call) ^ std::hash<const Operator*>()(&call.op);
}

std::ptrdiff_t CountCompared(const Verdict& verdict) {
  return std::ranges::count_if(
      verdict.outputs, [](const OutputReport& output) { return !output.measurements.empty(); });
}

void ForbidReducedPrecision() {
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(false);
  context.setAllowFP16ReductionCuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
  context.setAllowFP16AccumulationCuBLAS(false);
  context.setAllowFP16BF16ReductionMathSDP(false);
  context.setSDPUseMemEfficient(false);
  context.setSDPUseCuDNN(false);
}

// A GPU that this libtorch has no code for would otherwise hand every call to the CPU in silence.
void TryLibraries(c10::Device device) {
  const at::Tensor ones = at::ones({8, 8}, at::TensorOptions(at::kFloat).device(device));
  const at::Tensor image = ones.mm(ones).view({1, 1, 8, 8});
  if (at::conv2d(image, image).item<float>() != 8 * 8 * 64) {
    throw std::runtime_error("it gets a small convolution wrong");
  }
}

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10

size_t TotalBytes(c10::Device device) {
  return c10::getDeviceAllocator(device.type())->getMemoryInfo(device.index()).second;
}

void EmptyCache(c10::Device device) { c10::getDeviceAllocator(device.type())->emptyCache(); }

#else

[[noreturn]] void RefuseOldPytorch() {
  throw std::runtime_error("replaying on a GPU needs PyTorch 2.10 or later");
}

size_t TotalBytes(c10::Device /*device*/) { RefuseOldPytorch(); }

void EmptyCache(c10::Device /*device*/) { RefuseOldPytorch(); }

#endif

}  // namespace

int CountGpus(c10::DeviceType type) {
  try {
    // Says why there is none, where counting alone gives 0.
    at::globalContext().lazyInitDevice(type);
  } catch (const std::exception& error) {
    throw std::runtime_error(FirstLine(error) + "; check the driver and CUDA_VISIBLE_DEVICES");
  }
  return c10::impl::VirtualGuardImpl(type).deviceCount();
}

Gpu::Gpu(c10::Device device, uint64_t min_call_bytes,
         std::unique_ptr<Meter> (*open_meter)(int index)) try
    : device_(device), min_call_bytes_(min_call_bytes) {
  at::globalContext().lazyInitDevice(device.type());
  c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
  ForbidReducedPrecision();
  TryLibraries(device);
  blobs_ = std::make_unique<DeviceBlobs>(device, TotalBytes(device) / kBlobShare);
  meter_ = open_meter(device.index());
  SetDeviceMeter(meter_.get());
} catch (const std::exception& error) {
  throw std::runtime_error(device.str() + " is unfit: " + FirstLine(error) +
                           "; check it with nvidia-smi");
}

Gpu::~Gpu() { SetDeviceMeter(nullptr); }

bool Gpu::IsLargeEnough(const opjudge_v1_Call& call) const {
  return BlobBytes(call) >= min_call_bytes_;
}

void Gpu::Prefetch(const Invocation& call, const std::byte* memory) {
  // A larger one would push out the call before it.
  if (BlobBytes(call.wire) > blobs_->budget_bytes() / 2 || FormIfTaken(call) == nullptr) return;
  try {
    for (const opjudge_v1_Blob* blob : Items(opjudge_v1_Call_blobs, &call.wire)) {
      blobs_->Prefetch(*blob, memory);
    }
  } catch (const std::exception&) {
    // Anything short of a fault is dealt with in the call's own turn.
    Await();
  }
}

std::optional<Verdict> Gpu::Acquit(const Invocation& call, const std::byte* memory) {
  Form* form = FormIfTaken(call);
  if (form == nullptr) return std::nullopt;
  std::optional<Verdict> verdict;
  try {
    try {
      verdict = Try(call, memory);
    } catch (const c10::OutOfMemoryError&) {
      Release();
      verdict = Try(call, memory);
    }
  } catch (const c10::NotImplementedError&) {
    form->has_kernel = false;
  } catch (const std::exception&) {
    // If the call is to blame, the CPU will say why.
    verdict.reset();
  }
  Await();
  if (!verdict || verdict->status != opjudge_v1_STATUS_PASS ||
      CountCompared(*verdict) < form->compared_outputs)
    return std::nullopt;
  ++acquitted_calls_;
  return verdict;
}

void Gpu::NotePassOnCpu(const Invocation& call, const Verdict& verdict) {
  if (forms_.size() < kMaxForms) forms_.try_emplace(FormOf(call), Form{CountCompared(verdict)});
}

void Gpu::Release() {
  Await();
  blobs_->Clear();
  EmptyCache(device_);
}

Gpu::Form* Gpu::FormIfTaken(const Invocation& call) {
  const uint64_t bytes = BlobBytes(call.wire);
  if (bytes < min_call_bytes_ || bytes > blobs_->budget_bytes()) return nullptr;
  // Factors are checked by more than a comparison.
  if (call.kind == Kind::kRandom || call.rule.ambiguity == Ambiguity::kFactors) return nullptr;
  const auto form = forms_.find(FormOf(call));
  if (form == forms_.end() || !form->second.has_kernel) return nullptr;
  return MayShareKernels(call) && NeedsOwnPrecision(call) ? nullptr : &form->second;
}

// A replay in the call's own precision would then repeat the very fault that it should find.
bool Gpu::MayShareKernels(const Invocation& call) const {
  const std::string own = c10::DeviceTypeName(device_.type(), /*lower_case=*/true);
  bool shares = false;
  // Tensors that were handed in from the host may have been computed anywhere.
  bool known = opjudge_v1_Call_observed(&call.wire);
  const auto consider = [&](const opjudge_v1_Tensor* tensor) {
    const std::string_view device = tensor == nullptr ? "" : View(opjudge_v1_Tensor_device(tensor));
    shares |= device == own;
    known |= !device.empty();
  };
  for (const at::Tensor* input : call.inputs) consider(call.decoded.LayoutOf(*input));
  for (const opjudge_v1_Value* result : Items(opjudge_v1_Call_results, &call.wire)) {
    consider(opjudge_v1_Value_tensor(result));
  }
  return shares || !known;
}

Verdict Gpu::Try(const Invocation& call, const std::byte* memory) {
  // This switch rules the CPU's replays too.
  at::globalContext().setSDPUseFlash(false);
  const auto restore = c10::make_scope_exit([] { at::globalContext().setSDPUseFlash(true); });
  const auto bytes_of = [&](const opjudge_v1_Blob& blob) { return blobs_->Get(blob, memory); };
  const Invocation there(call.op, call.wire,
                         DecodedCall(call.wire, device_, bytes_of, *call.op.schema));
  const bool with_baseline = !MayShareKernels(call);
  return TryInParts(there,
                    [&](const Invocation& part) { return TryOnDevice(part, with_baseline); });
}

// An error that ruins the context, such as an assertion in a kernel, comes back from every wait.
void Gpu::Await() const {
  try {
    c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).synchronize();
  } catch (const std::exception& error) {
    throw GpuFault(device_.str() + " has failed: " + FirstLine(error));
  }
}

}  // namespace opjudge
