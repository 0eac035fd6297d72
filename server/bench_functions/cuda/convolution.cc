// Convolutions of cuDNN, MIOpen, PyTorch's depthwise kernels, and back ends outside PyTorch.
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

std::string_view InputName(const Call& call) { return call.Has("self") ? "self" : "input"; }

// The depthwise operators have no `groups`, and only transposed ones have `output_padding`. A bias
// may be added by a second kernel, so the product is rounded first.
at::Tensor Convolve(const Call& call, bool transposed) {
  const at::Tensor x = call.Tensor(InputName(call));
  const at::Tensor product =
      at::convolution(x, call.Tensor("weight"), {}, call.Integers("stride"),
                      call.Integers("padding"), call.Integers("dilation"), transposed,
                      transposed ? call.Integers("output_padding") : std::vector<int64_t>{0},
                      call.Has("groups") ? call.Integer("groups") : x.size(1));
  at::Tensor y = call.Round(product, call.DtypeOf(InputName(call)));
  if (!call.Has("bias")) return y;
  std::vector<int64_t> per_channel(y.dim() - 1, 1);
  per_channel.front() = y.size(1);
  return y + call.Tensor("bias").reshape(per_channel);
}

Outputs Convolution(const Call& call) {
  return {{Convolve(call, call.Flag("transposed")), call.DtypeOf(InputName(call))}};
}

Outputs TransposedConvolution(const Call& call) {
  return {{Convolve(call, /*transposed=*/true), call.DtypeOf("self")}};
}

// relu(convolution + bias + alpha z)
Outputs ConvolutionRelu(const Call& call) {
  at::Tensor y = Convolve(call, /*transposed=*/false);
  if (call.Has("z")) y = y.add(call.Tensor("z"), call.Has("alpha") ? call.Real("alpha") : 1.0);
  return {{y.relu(), call.DtypeOf("self")}};
}

Outputs ConvolutionBackward(const Call& call) {
  const at::Tensor dy = call.Tensor("grad_output");
  const c10::List<bool> mask = call["output_mask"].toBoolList();
  const std::vector<int64_t> bias_sizes{dy.size(1)};
  const auto [dx, dweight, dbias] = at::convolution_backward(
      dy, call.Tensor("input"), call.Tensor("weight"), bias_sizes, call.Integers("stride"),
      call.Integers("padding"), call.Integers("dilation"), call.Flag("transposed"),
      call.Integers("output_padding"), call.Integer("groups"),
      {mask.get(0), mask.get(1), mask.get(2)});
  return {OutputIf(mask.get(0), dx, call.DtypeOf("input")),
          OutputIf(mask.get(1), dweight, call.DtypeOf("weight")),
          OutputIf(mask.get(2), dbias, call.DtypeOf("weight"))};
}

const Registration kRegistered{{
    {"aten::cudnn_convolution(Tensor self, Tensor weight, SymInt[] padding, SymInt[] stride, "
     "SymInt[] dilation, SymInt groups, bool benchmark, bool deterministic, bool allow_tf32) "
     "-> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::cudnn_convolution_transpose(Tensor self, Tensor weight, SymInt[] padding, "
     "SymInt[] output_padding, SymInt[] stride, SymInt[] dilation, SymInt groups, bool benchmark, "
     "bool deterministic, bool allow_tf32) -> Tensor",
     TransposedConvolution, Arithmetic::kConvolution},
    {"aten::cudnn_convolution_relu(Tensor self, Tensor weight, Tensor? bias, SymInt[] stride, "
     "SymInt[] padding, SymInt[] dilation, SymInt groups) -> Tensor",
     ConvolutionRelu, Arithmetic::kConvolution},
    {"aten::cudnn_convolution_add_relu(Tensor self, Tensor weight, Tensor z, Scalar? alpha, "
     "Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, SymInt groups) -> Tensor",
     ConvolutionRelu, Arithmetic::kConvolution},
    {"aten::miopen_convolution(Tensor self, Tensor weight, Tensor? bias, SymInt[] padding, "
     "SymInt[] stride, SymInt[] dilation, SymInt groups, bool benchmark, bool deterministic) "
     "-> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::miopen_depthwise_convolution(Tensor self, Tensor weight, Tensor? bias, "
     "SymInt[] padding, SymInt[] stride, SymInt[] dilation, SymInt groups, bool benchmark, "
     "bool deterministic) -> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::miopen_convolution_transpose(Tensor self, Tensor weight, Tensor? bias, "
     "SymInt[] padding, SymInt[] output_padding, SymInt[] stride, SymInt[] dilation, "
     "SymInt groups, bool benchmark, bool deterministic) -> Tensor",
     TransposedConvolution, Arithmetic::kConvolution},
    {"aten::miopen_convolution_relu(Tensor self, Tensor weight, Tensor? bias, SymInt[] stride, "
     "SymInt[] padding, SymInt[] dilation, SymInt groups) -> Tensor",
     ConvolutionRelu, Arithmetic::kConvolution},
    {"aten::miopen_convolution_add_relu(Tensor self, Tensor weight, Tensor z, Scalar? alpha, "
     "Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, SymInt groups) -> Tensor",
     ConvolutionRelu, Arithmetic::kConvolution},
    {"aten::_conv_depthwise2d(Tensor self, Tensor weight, SymInt[2] kernel_size, Tensor? bias, "
     "SymInt[2] stride, SymInt[2] padding, SymInt[2] dilation) -> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::conv_depthwise3d(Tensor self, Tensor weight, SymInt[3] kernel_size, Tensor? bias, "
     "SymInt[3] stride, SymInt[3] padding, SymInt[3] dilation) -> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::convolution_overrideable(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, "
     "SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, "
     "SymInt groups) -> Tensor",
     Convolution, Arithmetic::kConvolution},
    {"aten::convolution_backward_overrideable(Tensor grad_output, Tensor input, Tensor weight, "
     "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
     "SymInt[] output_padding, SymInt groups, bool[3] output_mask) "
     "-> (Tensor grad_input, Tensor grad_weight, Tensor grad_bias)",
     ConvolutionBackward, Arithmetic::kConvolution},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
