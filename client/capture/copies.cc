#include "client/capture/copies.h"

#include <unordered_map>

#include "common/aten/for_each_tensor.h"
#include "common/aten/pack.h"
#include "common/aten/plain_dispatch.h"
#include "common/layout.h"

namespace opjudge {

at::Tensor CopyAlike(const at::Tensor& tensor) {
  constexpr int64_t kAlignedElements = 512;
  const PlainDispatch plain;
  const int64_t offset = tensor.storage_offset() % kAlignedElements;
  const int64_t span = SpannedElements(tensor.sizes(), tensor.strides()).value_or(0);
  const at::Tensor copy =
      tensor.new_empty({offset + span}).as_strided(tensor.sizes(), tensor.strides(), offset);
  WithoutRepeats(copy).copy_(WithoutRepeats(tensor));
  return copy;
}

std::vector<c10::IValue> MapArguments(c10::ArrayRef<const c10::IValue> arguments,
                                      c10::function_ref<at::Tensor(const at::Tensor&)> change) {
  const PlainDispatch plain;
  std::unordered_map<const void*, at::Tensor> changed;
  std::vector<c10::IValue> mapped;
  for (const c10::IValue& argument : arguments) {
    mapped.push_back(MapTensors(argument, [&](const at::Tensor& tensor) {
      at::Tensor& once = changed[tensor.unsafeGetTensorImpl()];
      if (!once.defined()) once = change(tensor);
      return once;
    }));
  }
  return mapped;
}

}  // namespace opjudge
