// One step of an LSTM or a GRU, after its matrix products, and the step's gradient. Every tensor is
// [batch, features], and a workspace is laid out as PyTorch's fused cells lay it out.
#pragma once

#include <ATen/core/Tensor.h>

namespace opjudge::bench::cuda {

struct CellStep {
  at::Tensor hy;
  // Only an LSTM has one.
  at::Tensor cy;
  at::Tensor workspace;
};

struct CellGradient {
  at::Tensor input_gates;
  at::Tensor hidden_gates;
  // Of the state that passes the gates by: an LSTM's `cx`, a GRU's `hx`.
  at::Tensor carried;
};

// The gates include their biases.
CellStep LstmStep(const at::Tensor& gates, const at::Tensor& cx);
CellStep GruStep(const at::Tensor& input_gates, const at::Tensor& hidden_gates,
                 const at::Tensor& hx);

CellGradient LstmGradient(const at::Tensor& dhy, const at::Tensor& dcy, const at::Tensor& cx,
                          const at::Tensor& cy, const at::Tensor& workspace);
CellGradient GruGradient(const at::Tensor& dhy, const at::Tensor& workspace);

}  // namespace opjudge::bench::cuda
