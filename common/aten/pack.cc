#include "common/aten/pack.h"

#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "common/aten/plain_dispatch.h"
#include "common/layout.h"

namespace opjudge {
namespace {

constexpr std::size_t kSmallBytes = std::size_t{64} << 10;

// Copies slices, such as `chunk` makes, without the dispatcher, which costs more than a small copy.
// False unless the last dimension is the innermost, and the others follow in their order.
bool CopyRows(const at::Tensor& tensor, std::byte* blob) {
  const at::IntArrayRef sizes = tensor.sizes();
  const at::IntArrayRef strides = tensor.strides();
  if (tensor.nbytes() > kSmallBytes || strides.empty() || strides.back() != 1 ||
      std::ranges::adjacent_find(strides, std::less_equal{}) != strides.end()) {
    return false;
  }
  const auto item_bytes = static_cast<int64_t>(tensor.itemsize());
  const int64_t row_bytes = sizes.back() * item_bytes;
  const auto copy = [&](this const auto& self, std::size_t dim, const std::byte* from) -> void {
    if (dim + 1 == sizes.size()) {
      blob = std::copy_n(from, row_bytes, blob);
      return;
    }
    for (int64_t index = 0; index < sizes[dim]; ++index) {
      self(dim + 1, from + index * strides[dim] * item_bytes);
    }
  };
  copy(0, static_cast<const std::byte*>(tensor.const_data_ptr()));
  return true;
}

at::Tensor BlobOf(const at::Tensor& tensor, std::byte* blob) {
  return at::from_blob(blob, tensor.sizes(), PackedStrides(tensor.sizes(), tensor.strides()),
                       at::TensorOptions(tensor.scalar_type()));
}

at::Tensor EmptyPinned(at::IntArrayRef sizes, at::IntArrayRef strides, c10::ScalarType type) {
  return at::empty_strided(sizes, strides, at::TensorOptions(type).pinned_memory(true));
}

// A young backend may have neither, and says so only by throwing.
bool HasPinnedMemoryAndEvents(c10::Device device) {
  try {
    const PlainDispatch plain;
    EmptyPinned({1}, {1}, c10::kByte);
    c10::Event event(device.type());
    event.record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
    event.synchronize();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

// Not made by a view operator, which a device may lack for its own storage formats.
at::Tensor WithoutRepeats(const at::Tensor& tensor) {
  std::vector<int64_t> sizes = tensor.sizes().vec();
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (tensor.strides()[dim] == 0) sizes[dim] = std::min<int64_t>(sizes[dim], 1);
  }
  if (tensor.sizes() == sizes) return tensor;
  at::Tensor alias(tensor.unsafeGetTensorImpl()->shallow_copy_and_detach(
      c10::VariableVersion(tensor.is_inference()
                               ? c10::VariableVersion(c10::VariableVersion::DISABLED)
                               : c10::VariableVersion(0)),
      /*allow_tensor_metadata_change=*/true));
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, tensor.strides());
  return alias;
}

uint64_t PackedBytes(const at::Tensor& tensor) {
  return PackedElements(tensor.sizes(), tensor.strides()).value_or(0) * tensor.itemsize();
}

void Pack(const at::Tensor& tensor, std::byte* blob) {
  if (tensor.numel() == 0) return;
  const bool is_plain = tensor.is_cpu() && !tensor.is_conj() && !tensor.is_neg();
  if (tensor._is_zerotensor()) {
    std::memset(blob, 0, PackedBytes(tensor));
  } else if (is_plain && tensor.is_non_overlapping_and_dense()) {
    std::memcpy(blob, tensor.const_data_ptr(), tensor.nbytes());
  } else if (!is_plain || !CopyRows(tensor, blob)) {
    const PlainDispatch plain;
    const at::Tensor source = WithoutRepeats(tensor);
    BlobOf(source, blob).copy_(source);
  }
}

void Unpack(std::byte* blob, const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const PlainDispatch plain;
  const at::Tensor target = WithoutRepeats(tensor);
  target.copy_(BlobOf(target, blob));
}

bool CanStage(const at::Tensor& tensor) {
  enum class Answer : std::uint8_t { kUnknown, kYes, kNo };
  static std::array<std::atomic<Answer>, c10::COMPILE_TIME_MAX_DEVICE_TYPES> answers{};
  std::atomic<Answer>& answer = answers[std::to_underlying(tensor.device().type())];
  if (answer == Answer::kUnknown) {
    answer = HasPinnedMemoryAndEvents(tensor.device()) ? Answer::kYes : Answer::kNo;
  }
  return answer == Answer::kYes && !tensor._is_zerotensor();
}

at::Tensor StartCopyToHost(const at::Tensor& tensor) {
  const PlainDispatch plain;
  const at::Tensor source = WithoutRepeats(tensor);
  return EmptyPinned(source.sizes(), PackedStrides(source.sizes(), source.strides()),
                     source.scalar_type())
      .copy_(source, /*non_blocking=*/true);
}

}  // namespace opjudge
