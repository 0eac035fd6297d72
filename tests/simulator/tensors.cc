// Making, viewing and copying device tensors.

#include <ATen/EmptyTensor.h>
#include <ATen/ops/_to_copy_native.h>
#include <c10/util/ScopeExit.h>

#include <optional>
#include <utility>

#include "tests/simulator/gpu_mode.h"
#include "tests/simulator/launch.h"
#include "tests/simulator/memory.h"
#include "tests/simulator/streams.h"

namespace opjudge::simulator {
namespace {

constexpr c10::DispatchKeySet kDeviceKeys(c10::DispatchKey::PrivateUse1);

at::ScalarType Supported(std::optional<at::ScalarType> requested) {
  const at::ScalarType dtype = c10::dtype_or_default(requested);
  TORCH_CHECK(gpu_mode.on || dtype != at::kDouble, "sim has no float64");
  return dtype;
}

at::Tensor Empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, DeviceAllocator(), kDeviceKeys, Supported(dtype), format);
}

at::Tensor EmptyStrided(at::IntArrayRef sizes, at::IntArrayRef strides,
                        std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                        std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, DeviceAllocator(), kDeviceKeys,
                                           Supported(dtype));
}

const at::Tensor& Resize(const at::Tensor& self, at::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> format) {
  c10::TensorImpl& impl = *self.unsafeGetTensorImpl();
  if (self.sizes() != sizes) {
    const std::size_t size =
        at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), self.storage_offset());
    if (size > self.storage().nbytes()) ResizeStorage(self.storage(), size);
    impl.set_sizes_contiguous(sizes);
  }
  if (format) impl.empty_tensor_restride(*format);
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): the schema asks for it.
}

bool IsPageable(const at::Tensor& tensor) {
  return tensor.is_cpu() && !IsPinned(tensor.storage().data());
}

// As on CUDA, the device reaches only pinned memory in its own time.
void LaunchCopy(const at::Tensor& to, const at::Tensor& from, bool non_blocking, const char* op) {
  Launch([target = HostView(to), source = IsPageable(from) ? Staged(from) : HostView(from)] {
    target.copy_(source);
  });
  InjectFault(op, to);
  if (IsPageable(to) || (!non_blocking && (to.is_cpu() || from.is_cpu()))) SynchronizeStream();
}

// A fault in `_to_copy` spares `copy_`, which it calls, and with that other users of `copy_`.
thread_local const char* copying_for = "aten::copy_";

at::Tensor& Copy(at::Tensor& self, const at::Tensor& source, bool non_blocking) {
  // Shapes that do not fit must fail now, not when the copy runs.
  source.expand(self.sizes());
  LaunchCopy(self, source, non_blocking, copying_for);
  return self;
}

// These two carry the CPU fallback's results back.
at::Tensor CopyFrom(const at::Tensor& self, const at::Tensor& target, bool non_blocking) {
  return target.copy_(self, non_blocking);
}

at::Tensor CopyFromAndResize(const at::Tensor& self, const at::Tensor& target) {
  return target.resize_(self.sizes()).copy_(self);
}

at::Tensor ToCopy(const at::Tensor& self, std::optional<at::ScalarType> dtype,
                  std::optional<at::Layout> layout, std::optional<at::Device> device,
                  std::optional<bool> pinned, bool non_blocking,
                  std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(
      !format || format == at::MemoryFormat::Preserve || format == at::MemoryFormat::Contiguous,
      "sim copies only to the preserve and contiguous formats");
  if (!gpu_mode.on && device.value_or(self.device()).is_privateuseone() &&
      dtype.value_or(self.scalar_type()) == at::kDouble) {
    dtype = at::kFloat;
  }
  const char* const outer = std::exchange(copying_for, "aten::_to_copy");
  const auto restore = c10::make_scope_exit([outer] { copying_for = outer; });
  return at::native::_to_copy(self, dtype, layout, device, pinned, non_blocking, format);
}

at::Scalar Item(const at::Tensor& self) {
  at::Scalar value;
  Launch([&value, source = HostView(self)] { value = source.item(); });
  SynchronizeStream();
  return value;
}

// The CPU's kernels for views never look at the data.
void ChangeMetadata(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

// The queue keeps the memory of its work alive, whatever the stream.
void RecordStream(at::Tensor& /*self*/, at::Stream /*stream*/) {}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", Empty);
  library.impl("empty_strided", EmptyStrided);
  library.impl("resize_", Resize);
  library.impl("copy_", Copy);
  library.impl("_copy_from", CopyFrom);
  library.impl("_copy_from_and_resize", CopyFromAndResize);
  library.impl("_to_copy", ToCopy);
  library.impl("_local_scalar_dense", Item);
  library.impl("record_stream", RecordStream);
  for (const char* name : {"_reshape_alias", "as_strided", "is_set_to", "set_.source_Storage",
                           "set_.source_Storage_storage_offset", "set_.source_Tensor", "unfold",
                           "view", "view_as_complex", "view_as_real"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<ChangeMetadata>());
  }
}

}  // namespace
}  // namespace opjudge::simulator
