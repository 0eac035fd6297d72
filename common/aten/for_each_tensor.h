#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace opjudge {

// Calls `visit` with `value` if it is a real tensor, or with each of those in it if it is a list.
template <typename Visit>
void ForEachTensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    const at::Tensor& tensor = value.toTensor();
    if (tensor.defined() && !tensor.unsafeGetTensorImpl()->is_wrapped_number()) visit(tensor);
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) ForEachTensor(item, visit);
  }
}

// A copy of `value` with what `change` gives in place of each such tensor.
template <typename Change>
c10::IValue MapTensors(const c10::IValue& value, const Change& change) {
  if (value.isList()) {
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& item : value.toListRef()) list.push_back(MapTensors(item, change));
    return list;
  }
  c10::IValue changed = value;
  ForEachTensor(value, [&](const at::Tensor& tensor) { changed = change(tensor); });
  return changed;
}

}  // namespace opjudge
