// `matmul` as one kernel with a backward of its own, where PyTorch would call `mm` or `bmm`.

#include <ATen/ops/matmul.h>
#include <ATen/ops/matmul_backward.h>
#include <torch/csrc/autograd/custom_function.h>

#include <array>
#include <tuple>

#include "tests/simulator/launch.h"

namespace opjudge::simulator {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor Matmul(const at::Tensor& self, const at::Tensor& other) { return self.matmul(other); }

std::tuple<at::Tensor, at::Tensor> MatmulBackward(const at::Tensor& grad, const at::Tensor& self,
                                                  const at::Tensor& other,
                                                  std::array<bool, 2> wanted) {
  const at::Tensor left = self.dim() == 1 ? self.unsqueeze(0) : self;
  const at::Tensor right = other.dim() == 1 ? other.unsqueeze(1) : other;
  at::Tensor product = other.dim() == 1 ? grad.unsqueeze(-1) : grad;
  if (self.dim() == 1) product = product.unsqueeze(-2);

  at::Tensor self_grad;
  at::Tensor other_grad;
  if (wanted[0]) self_grad = product.matmul(right.mT()).sum_to_size(left.sizes()).reshape_as(self);
  if (wanted[1]) {
    other_grad = left.mT().matmul(product).sum_to_size(right.sizes()).reshape_as(other);
  }
  return {self_grad, other_grad};
}

struct MatmulFunction : torch::autograd::Function<MatmulFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& self,
                            const at::Tensor& other) {
    context->save_for_backward({self, other});
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return at::matmul(self, other);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const auto [self_grad, other_grad] = at::matmul_backward(
        grads[0], saved[0], saved[1], {context->needs_input_grad(0), context->needs_input_grad(1)});
    return {self_grad, other_grad};
  }
};

at::Tensor DifferentiableMatmul(const at::Tensor& self, const at::Tensor& other) {
  return MatmulFunction::apply(self, other);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("matmul", Kernel<Matmul>());
  library.impl("matmul_backward", Kernel<MatmulBackward>());
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("matmul", DifferentiableMatmul);
}

}  // namespace
}  // namespace opjudge::simulator
