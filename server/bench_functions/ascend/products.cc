// Plain matrix products and their gradients. g is the incoming gradient.
#include <ATen/ExpandUtils.h>

#include <vector>

#include "server/bench_functions/ascend/product.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {
namespace {

Outputs Linear(const Call& call) {
  const c10::ScalarType dtype = call.DtypeOf("input");
  const Product product = {call.Tensor("input"), call.Tensor("weight").t(), call.Tensor("bias")};
  return {{Multiply(call, product, dtype), dtype}};
}

// g @ weight and gᵀ @ input
Outputs LinearBackward(const Call& call) {
  const at::Tensor g = call.Tensor("grad");
  return {{g.mm(call.Tensor("weight")), call.DtypeOf("input")},
          {g.t().mm(call.Tensor("input")), call.DtypeOf("weight")}};
}

// The gradient `left @ right` of the operand `name`, summed over the axes along which that was
// broadcast. A device may leave some of them to autograd, and then the answer has its shape.
Output OperandGradient(const Call& call, std::size_t result, std::string_view name,
                       const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor operand = call.Tensor(name);
  const at::Tensor claimed = call.Claimed(result);
  const c10::ScalarType dtype = call.DtypeOf(name);
  const bool reducible =
      claimed.defined() && at::is_expandable_to(operand.sizes(), claimed.sizes());
  const at::IntArrayRef shape = reducible ? claimed.sizes() : operand.sizes();
  if (operand.dim() <= 2 && c10::multiply_integers(shape) == operand.numel()) {
    // A device may round each matrix of the batch before it adds them. A few long products err as
    // much that way, and take far less memory.
    const int64_t parts = left.dim() > 2 || right.dim() > 2 ? 4 : 1;
    const std::vector<at::Tensor> lefts = left.mT().flatten(0, -2).tensor_split(parts);
    const std::vector<at::Tensor> rights = right.flatten(0, -2).tensor_split(parts);
    at::Tensor sum = call.Round(lefts[0].t().mm(rights[0]), dtype);
    for (int64_t part = 1; part < parts; ++part) {
      sum += call.Round(lefts[part].t().mm(rights[part]), dtype);
    }
    return {sum.reshape(shape), dtype};
  }
  at::Tensor each = call.Round(left.matmul(right), dtype);
  if (operand.dim() == 1) each = each.flatten(-2);
  while (each.dim() < std::ssize(shape)) each = each.unsqueeze(0);
  return {each.sum_to_size(at::is_expandable_to(shape, each.sizes()) ? shape : operand.sizes()),
          dtype};
}

// g @ otherᵀ and selfᵀ @ g. A vector is a row on the left and a column on the right.
Outputs MatmulBackward(const Call& call) {
  at::Tensor g = call.Tensor("grad");
  at::Tensor self = call.Tensor("self");
  at::Tensor other = call.Tensor("other");
  if (g.is_complex()) throw NotCovered("complex operands");
  if (other.dim() == 1) {
    other = other.unsqueeze(1);
    g = g.unsqueeze(-1);
  }
  if (self.dim() == 1) {
    self = self.unsqueeze(0);
    g = g.unsqueeze(-2);
  }
  const c10::List<bool> wanted = call["mask"].toBoolList();
  return {wanted.get(0) ? OperandGradient(call, 0, "self", g, other.mT()) : Output(),
          wanted.get(1) ? OperandGradient(call, 1, "other", self.mT(), g) : Output()};
}

const Registration kRegistered{{
    {"npu::npu_linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", Linear,
     Arithmetic::kProduct},
    {"npu::npu_linear_backward(Tensor grad, Tensor input, Tensor weight) -> (Tensor, Tensor)",
     LinearBackward, Arithmetic::kProduct},
    {"aten::matmul_backward(Tensor grad, Tensor self, Tensor other, bool[2] mask) -> "
     "(Tensor, Tensor)",
     MatmulBackward, Arithmetic::kProduct},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
