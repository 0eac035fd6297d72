#include "server/standards/criterion.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string_view>

namespace opjudge {
namespace {

// msprobe's lists: its Python names, then the dispatcher's names for the same APIs where they
// differ. "x?" stands for `x` and `x_`.
constexpr std::string_view kAbsolute =
    "add? sub? rsub mul? div? divide? reciprocal? rsqrt? square? leaky_relu? prelu __add__ "
    "__iadd__ __radd__ __sub__ __isub__ __mul__ __imul__ __rmul__ __div__ __idiv__ "
    "_prelu_kernel _prelu_kernel_backward leaky_relu_backward";
constexpr std::string_view kBinary =
    "abs? absolute? argmin bitwise_and? broadcast_to ceil? equal fill_ flatten floor? gather "
    "greater? greater_equal? histc isfinite isnan less? less_equal? logical_and? logical_not? "
    "logical_or? masked_fill? max_pool3d maximum minimum neg? nonzero not_equal? one_hot pad relu "
    "reshape round? select sign? sort tile topk transpose? tril? triu? type_as "
    "_to_copy _unsafe_view clone constant_pad_nd expand ge? gt? le? lt? max_pool3d_with_indices "
    "ne? reflection_pad1d reflection_pad2d reflection_pad3d repeat replication_pad1d "
    "replication_pad2d replication_pad3d select_backward threshold_backward view";
constexpr std::string_view kUlp =
    "__matmul__ addbmm? addmm? baddbmm? bilinear bmm chain_matmul hspmm linear matmul mm mv smm "
    "sspaddmm _trilinear";
constexpr std::string_view kThousandth =
    "conv1d conv2d _convolution convolution convolution_backward";
constexpr std::string_view kLevel2 =
    "addmm matmul mm sum layer_norm index one_hot nonzero GELU npu_rms_norm npu_rms_norm_backward "
    "npu_cross_entropy_loss npu_cross_entropy_loss_backward "
    "native_layer_norm native_layer_norm_backward";
constexpr std::string_view kLevel1 =
    "embedding scatter_ scatter_add_ npu_fusion_attention npu_fusion_attention_grad "
    "embedding_dense_backward";
constexpr std::string_view kQuantizers =
    "npu_dynamic_quant npu_rms_norm_dynamic_quant npu_quant_lightning_indexer";

bool Lists(std::string_view list, std::string_view api) {
  return std::ranges::any_of(std::views::split(list, ' '), [&](const auto& word) {
    std::string_view name(word.begin(), word.end());
    if (!name.ends_with('?')) return name == api;
    name.remove_suffix(1);
    return name == api || (api.ends_with('_') && name == api.substr(0, api.size() - 1));
  });
}

Criterion ChooseThreeWay(std::string_view api, bool has_float8_input) {
  if (has_float8_input || HasAbsoluteThreshold(api)) return {Method::kAbsolute};
  if (Lists(kBinary, api)) return {Method::kBinary};
  if (Lists(kUlp, api)) return {Method::kUlp};
  if (Lists(kThousandth, api)) return {Method::kThousandth};
  if (IsAccumulative(api)) return {Method::kAccumulative};
  return {Method::kBenchmark, BenchmarkLevel(api)};
}

}  // namespace

std::string_view ApiName(std::string_view op) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"torch.", "Torch.", "torch_npu.", "ops.", "nn.", "functional.", "Functional.", "F.",
       "Tensor.", "aten.", "Aten.", "npu.", "NPU."});
  if (const size_t colons = op.find("::"); colons != std::string_view::npos) {
    op.remove_prefix(colons + 2);
  }
  for (const std::string_view prefix : kPrefixes) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  // This is what the dispatcher sees of `square`.
  if (op == "pow.Tensor_Scalar" || op == "pow_.Scalar") return "square";
  return op.substr(0, op.find('.'));
}

int BenchmarkLevel(std::string_view api) {
  if (Lists(kLevel2, api)) return 2;
  return Lists(kLevel1, api) ? 1 : 0;
}

bool HasAbsoluteThreshold(std::string_view api) { return Lists(kAbsolute, api); }

bool IsAccumulative(std::string_view api) { return api == "test_api"; }

Criterion ChooseCriterion(Standard standard, std::string_view api, const DtypeInfo& output,
                          bool has_float8_input) {
  if (!output.is_inexact()) {
    return {Lists(kQuantizers, api) ? Method::kQuantized : Method::kBinary};
  }
  if (standard == Standard::kMsprobe || standard == Standard::kCalibrated) return {Method::kLadder};
  if (output.kind == DtypeKind::kComplex || output.bytes == 8) return {Method::kNone};
  if (output.bytes == 1) return {Method::kUlp};
  if (standard == Standard::kMsprobeThreeWay) return ChooseThreeWay(api, has_float8_input);
  return {Method::kCann, static_cast<int>(standard) - static_cast<int>(Standard::kCannL0)};
}

}  // namespace opjudge
