#include "server/bench_functions/cuda/cells.h"

#include <ATen/ops/cat.h>

#include <array>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

template <int Count>
std::array<at::Tensor, Count> Split(const at::Tensor& gates) {
  const at::Tensor stacked = gates.unflatten(1, {Count, gates.size(1) / Count});
  std::array<at::Tensor, Count> parts;
  for (int index = 0; index < Count; ++index) parts[index] = stacked.select(1, index);
  return parts;
}

// Derivatives, from the functions' values.
at::Tensor SigmoidSlope(const at::Tensor& y) { return y * (1 - y); }
at::Tensor TanhSlope(const at::Tensor& y) { return 1 - y * y; }

}  // namespace

// cy = f cx + i g and hy = o tanh(cy). The workspace is [i, f, g, o].
CellStep LstmStep(const at::Tensor& gates, const at::Tensor& cx) {
  const auto raw = Split<4>(gates);
  const at::Tensor i = raw[0].sigmoid();
  const at::Tensor f = raw[1].sigmoid();
  const at::Tensor g = raw[2].tanh();
  const at::Tensor o = raw[3].sigmoid();
  const at::Tensor cy = f * cx + i * g;
  return {o * cy.tanh(), cy, at::cat({i, f, g, o}, 1)};
}

CellGradient LstmGradient(const at::Tensor& dhy, const at::Tensor& dcy, const at::Tensor& cx,
                          const at::Tensor& cy, const at::Tensor& workspace) {
  const auto [i, f, g, o] = Split<4>(workspace);
  const at::Tensor squashed = cy.tanh();
  const at::Tensor dc = dcy + dhy * o * TanhSlope(squashed);
  const at::Tensor gates = at::cat({dc * g * SigmoidSlope(i), dc * cx * SigmoidSlope(f),
                                    dc * i * TanhSlope(g), dhy * squashed * SigmoidSlope(o)},
                                   1);
  return {gates, gates, dc * f};
}

// n = tanh(xn + r hn) and hy = n + z (hx - n). The workspace is [r, z, n, hx, hn].
CellStep GruStep(const at::Tensor& input_gates, const at::Tensor& hidden_gates,
                 const at::Tensor& hx) {
  const auto [xr, xz, xn] = Split<3>(input_gates);
  const auto [hr, hz, hn] = Split<3>(hidden_gates);
  const at::Tensor r = (xr + hr).sigmoid();
  const at::Tensor z = (xz + hz).sigmoid();
  const at::Tensor n = (xn + r * hn).tanh();
  return {n + z * (hx - n), {}, at::cat({r, z, n, hx, hn}, 1)};
}

CellGradient GruGradient(const at::Tensor& dhy, const at::Tensor& workspace) {
  const auto [r, z, n, hx, hn] = Split<5>(workspace);
  const at::Tensor dn = dhy * (1 - z) * TanhSlope(n);
  const at::Tensor dr = dn * hn * SigmoidSlope(r);
  const at::Tensor dz = dhy * (hx - n) * SigmoidSlope(z);
  return {at::cat({dr, dz, dn}, 1), at::cat({dr, dz, dn * r}, 1), dhy * z};
}

namespace {

at::Tensor Biased(const Call& call, std::string_view gates, std::string_view bias) {
  return call.Has(bias) ? call.Tensor(gates) + call.Tensor(bias) : call.Tensor(gates);
}

// A second kernel sums the gates' gradient as it was stored.
Output BiasGradient(const Call& call, const at::Tensor& gates) {
  const c10::ScalarType dtype = call.DtypeOf("workspace");
  return OutputIf(call.Flag("has_bias"), call.Round(gates, dtype).sum(0), dtype);
}

// The workspaces are compared, because the backward kernels' references start from them.
Outputs LstmCell(const Call& call) {
  const CellStep step = LstmStep(
      Biased(call, "input_gates", "input_bias") + Biased(call, "hidden_gates", "hidden_bias"),
      call.Tensor("cx"));
  const c10::ScalarType dtype = call.DtypeOf("input_gates");
  return {{step.hy, dtype}, {step.cy, dtype}, {step.workspace, dtype}};
}

Outputs LstmCellBackward(const Call& call) {
  if (!call.Has("grad_hy") && !call.Has("grad_cy")) throw NotCovered("no gradient to pass on");
  const at::Tensor cx = call.Tensor("cx");
  const auto or_zeros = [&](std::string_view name) {
    return call.Has(name) ? call.Tensor(name) : cx.new_zeros(cx.sizes());
  };
  const CellGradient gradient = LstmGradient(or_zeros("grad_hy"), or_zeros("grad_cy"), cx,
                                             call.Tensor("cy"), call.Tensor("workspace"));
  const c10::ScalarType dtype = call.DtypeOf("workspace");
  return {{gradient.input_gates, dtype},
          {gradient.carried, dtype},
          BiasGradient(call, gradient.input_gates)};
}

Outputs GruCell(const Call& call) {
  const CellStep step = GruStep(Biased(call, "input_gates", "input_bias"),
                                Biased(call, "hidden_gates", "hidden_bias"), call.Tensor("hx"));
  const c10::ScalarType dtype = call.DtypeOf("input_gates");
  return {{step.hy, dtype}, {step.workspace, dtype}};
}

Outputs GruCellBackward(const Call& call) {
  const CellGradient gradient = GruGradient(call.Tensor("grad_hy"), call.Tensor("workspace"));
  const c10::ScalarType dtype = call.DtypeOf("workspace");
  return {{gradient.input_gates, dtype},
          {gradient.hidden_gates, dtype},
          {gradient.carried, dtype},
          BiasGradient(call, gradient.input_gates),
          BiasGradient(call, gradient.hidden_gates)};
}

const Registration kRegistered{{
    {"aten::_thnn_fused_lstm_cell(Tensor input_gates, Tensor hidden_gates, Tensor cx, "
     "Tensor? input_bias=None, Tensor? hidden_bias=None) -> (Tensor, Tensor, Tensor)",
     LstmCell, Arithmetic::kFusedProducts},
    {"aten::_thnn_fused_lstm_cell_backward_impl(Tensor? grad_hy, Tensor? grad_cy, Tensor cx, "
     "Tensor cy, Tensor workspace, bool has_bias) -> (Tensor, Tensor, Tensor)",
     LstmCellBackward, Arithmetic::kFusedProducts},
    {"aten::_thnn_fused_gru_cell(Tensor input_gates, Tensor hidden_gates, Tensor hx, "
     "Tensor? input_bias=None, Tensor? hidden_bias=None) -> (Tensor, Tensor)",
     GruCell, Arithmetic::kFusedProducts},
    {"aten::_thnn_fused_gru_cell_backward(Tensor grad_hy, Tensor workspace, bool has_bias) "
     "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     GruCellBackward, Arithmetic::kFusedProducts},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
