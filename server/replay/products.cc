#include "server/replay/products.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <cstddef>
#include <optional>
#include <utility>

namespace opjudge {
namespace {

// Below this, generating a kernel for a new shape costs more than it gains.
constexpr double kMinMultiplications = 1 << 24;
// A product with a vector is bound by memory.
constexpr int64_t kMinSide = 16;

bool IsMatrix(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.dim() == 2 &&
         tensor.size(0) >= kMinSide && tensor.size(1) >= kMinSide &&
         tensor.is_non_overlapping_and_dense();
}

}  // namespace

bool MultiplyWithOneDnn(std::string_view op, torch::jit::Stack& stack) {
  static const std::optional<c10::OperatorHandle> kLinear =
      c10::Dispatcher::singleton().findSchema({"mkldnn::_linear_pointwise", ""});
  // The number of arguments tells the plain overloads from the others.
  const bool adds = op == "aten::addmm" && stack.size() == 5;
  if (!kLinear || !(adds || (op == "aten::mm" && stack.size() == 2))) return false;
  const at::Tensor& left = stack[adds ? 1 : 0].toTensor();
  const at::Tensor& right = stack[adds ? 2 : 1].toTensor();
  if (!IsMatrix(left) || !IsMatrix(right) || left.size(1) != right.size(0) ||
      static_cast<double>(left.numel()) * static_cast<double>(right.size(1)) <
          kMinMultiplications) {
    return false;
  }
  c10::IValue bias;
  if (adds) {
    const at::Tensor& row = stack[0].toTensor();
    if (row.scalar_type() != at::kFloat || !row.sizes().equals({right.size(1)}) ||
        !stack[3].toScalar().equal(1) || !stack[4].toScalar().equal(1)) {
      return false;
    }
    bias = row.contiguous();
  }
  torch::jit::Stack linear{left, right.t(), bias, "none", c10::List<std::optional<at::Scalar>>(),
                           ""};
  kLinear->callBoxed(linear);
  stack = std::move(linear);
  return true;
}

}  // namespace opjudge
