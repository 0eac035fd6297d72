#include "client/capture/perturbations.h"

#include <ATen/TensorOperators.h>

#include <cmath>

#include "client/capture/copies.h"
#include "common/aten/dtype.h"
#include "common/aten/pack.h"

namespace opjudge {
namespace {

at::Tensor Changed(const at::Tensor& tensor, const auto& change) {
  at::Tensor copy = CopyAlike(tensor);
  const at::Tensor values = WithoutRepeats(copy);
  values.copy_(change(values.cpu().contiguous()));
  return copy;
}

// Neither a mask's fill, nor so small that its bits would leave the normal range.
at::Tensor IsOrdinary(const at::Tensor& values) {
  const DtypeInfo& dtype = InfoOf(values.scalar_type());
  const at::Tensor sizes = values.abs();
  return sizes.gt(std::ldexp(2, dtype.min_exponent)).logical_and(sizes.lt(dtype.max / 2));
}

}  // namespace

bool IsPlainFloat(const at::Tensor& tensor) {
  return tensor.is_floating_point() && tensor.element_size() > 1;
}

at::Tensor Jittered(const at::Tensor& tensor, double share, at::Generator& generator) {
  return Changed(tensor, [&](const at::Tensor& values) {
    const at::Tensor signs = values.new_empty(values.sizes()).bernoulli_(0.5, generator) * 2 - 1;
    return (values + values * signs * share).where(IsOrdinary(values), values);
  });
}

at::Tensor Nudged(const at::Tensor& tensor, int steps, bool upward) {
  return Changed(tensor, [&](const at::Tensor& values) {
    const int64_t bytes = values.element_size();
    const at::Tensor bits = values.view(bytes == 2   ? at::kShort
                                        : bytes == 4 ? at::kInt
                                                     : at::kLong);
    // One more in the bits is one step away from zero.
    const at::Tensor inward = upward ? bits.lt(0).to(bits.scalar_type()) : bits.bitwise_and(1);
    const at::Tensor moved = bits + (1 - 2 * inward) * steps;
    return moved.where(IsOrdinary(values), bits).view(values.scalar_type());
  });
}

at::Tensor WithRowsSwapped(const at::Tensor& tensor, Rows rows) {
  return Changed(tensor, [&](const at::Tensor& values) { return SwapRows(values, rows); });
}

}  // namespace opjudge
