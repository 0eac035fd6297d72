// Normalisations, softmax and cross entropy. g is the incoming gradient.
#include <string>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"
#include "server/bench_functions/rms_norm.h"

namespace opjudge::bench::ascend {
namespace {

constexpr double kMaskedScore = -10000;

Outputs RmsNormOf(const Call& call, const at::Tensor& x, c10::ScalarType dtype) {
  const at::Tensor gamma = call.Tensor("gamma");
  const auto [y, rstd] = RmsNorm(call, x, gamma, gamma.dim(), call.Real("epsilon"), dtype);
  return {{y, dtype}, {rstd, AtLeastFloat(dtype)}};
}

Outputs PlainRmsNorm(const Call& call) {
  return RmsNormOf(call, call.Tensor("self"), call.DtypeOf("self"));
}

Outputs AddRmsNorm(const Call& call) {
  const c10::ScalarType dtype = call.DtypeOf("x1");
  const at::Tensor x = call.Round(call.Tensor("x1") + call.Tensor("x2"), dtype);
  Outputs outputs = RmsNormOf(call, x, dtype);
  outputs.push_back({x, dtype});
  return outputs;
}

Outputs RmsNormGrad(const Call& call) {
  const at::Tensor gamma = call.Tensor("gamma");
  const c10::ScalarType dtype = call.DtypeOf("self");
  const auto [dx, dgamma] = RmsNormBackward(call, call.Tensor("dy"), call.Tensor("self"), gamma,
                                            call.Tensor("rstd"), gamma.dim(), dtype);
  return {{dx, dtype}, {dgamma, AtLeastFloat(dtype)}};
}

struct Standardized {
  at::Tensor values;
  at::Tensor mean;
  at::Tensor rstd;
};

// (x - mean) / sqrt(variance + eps) over the last `axes` axes, with the biased variance.
Standardized Standardize(const at::Tensor& x, int64_t axes, double eps) {
  const at::Tensor mean = MeanOfLast(x, axes);
  const at::Tensor centered = x - mean;
  const at::Tensor rstd = (MeanOfLast(centered.square(), axes) + eps).rsqrt();
  return {centered * rstd, mean, rstd};
}

// x weight + bias, with those that are given viewed as `shape`.
at::Tensor Affine(const Call& call, at::Tensor x, at::IntArrayRef shape) {
  if (call.Has("weight")) x = x * call.Tensor("weight").reshape(shape);
  if (call.Has("bias")) x = x + call.Tensor("bias").reshape(shape);
  return x;
}

Outputs LayerNorm(const Call& call) {
  const std::vector<int64_t> shape = call.Integers("normalized_shape");
  const Standardized x = Standardize(call.Tensor("input"), std::ssize(shape), call.Real("eps"));
  return {{Affine(call, x.values, shape), call.DtypeOf("input")}};
}

// silu(group_norm(x)), and the statistics as [N, group].
Outputs GroupNormSilu(const Call& call) {
  const at::Tensor x = call.Tensor("input");
  const c10::ScalarType dtype = call.DtypeOf("input");
  const int64_t groups = call.Integer("group");
  if (groups < 1 || x.size(1) % groups != 0) throw NotCovered(Mode(call, "group"));
  const Standardized grouped =
      Standardize(x.unflatten(1, {groups, x.size(1) / groups}).flatten(2), 1, call.Real("eps"));
  std::vector<int64_t> per_channel(x.dim() - 1, 1);
  per_channel[0] = x.size(1);
  const at::Tensor y = call.Round(Affine(call, grouped.values.reshape_as(x), per_channel), dtype);
  return {
      {y * y.sigmoid(), dtype}, {grouped.mean.squeeze(2), dtype}, {grouped.rstd.squeeze(2), dtype}};
}

at::Tensor SoftmaxMask(const Call& call) {
  RejectIfUsed(call, {"fixed_triu_mask"});
  return call.Tensor("mask").ne(0);
}

// softmax(scale x), with masked scores replaced by a finite one: a wholly masked row is uniform.
Outputs MaskedSoftmax(const Call& call) {
  const at::Tensor scores = call.Real("scale") * call.Tensor("x");
  return {{scores.masked_fill(SoftmaxMask(call), kMaskedScore).softmax(-1), call.DtypeOf("x")}};
}

// scale y (g - Σ g y), and 0 where masked.
Outputs MaskedSoftmaxBackward(const Call& call) {
  const at::Tensor g = call.Tensor("y_grad");
  const at::Tensor y = call.Tensor("y");
  const at::Tensor dx = call.Real("scale") * y * (g - (g * y).sum(-1, /*keepdim=*/true));
  return {{dx.masked_fill(SoftmaxMask(call), 0), call.DtypeOf("y_grad")}};
}

// What both directions of cross entropy know about the rows of an [N, C] input.
struct Targets {
  // These are [N, 1]. An ignored row has class 0 and weight 0.
  at::Tensor ignored;
  at::Tensor classes;
  at::Tensor weights;
  // [C]
  at::Tensor class_weights;
};

Targets ReadTargets(const Call& call, const at::Tensor& scores) {
  if (call.Real("lse_square_scale_for_zloss") != 0) throw NotCovered("lse_square_scale_for_zloss");
  if (scores.dim() != 2) throw NotCovered("an input that is not [N, C]");
  const at::Tensor target = call.Tensor("target").unsqueeze(1);
  const at::Tensor ignored = target.eq(call.Integer("ignore_index"));
  const at::Tensor classes = IndicesBelow(target.masked_fill(ignored, 0), scores.size(1), "target");
  const at::Tensor class_weights = call.Has("weight")
                                       ? call.Tensor("weight").reshape({scores.size(1)})
                                       : scores.new_ones({scores.size(1)});
  return {ignored, classes, class_weights.take(classes).masked_fill(ignored, 0), class_weights};
}

std::string_view Reduction(const Call& call) {
  const std::string_view name = call.Text("reduction");
  if (name != "none" && name != "sum" && name != "mean") {
    throw NotCovered("reduction " + std::string(name));
  }
  return name;
}

// With L = log_softmax(input), weights w and smoothing s, a row with target t loses
// -(1 - s) w[t] L[t] - s mean(w L). The mean divides by Σ w[t]. A reduced loss has shape [1].
Outputs CrossEntropy(const Call& call) {
  RejectIfUsed(call, {"return_zloss"});
  const c10::ScalarType dtype = call.DtypeOf("input");
  const at::Tensor log_prob = call.Round(call.Tensor("input").log_softmax(-1), dtype);
  const Targets targets = ReadTargets(call, log_prob);
  const double s = call.Real("label_smoothing");
  at::Tensor loss = (s - 1) * targets.weights * log_prob.gather(1, targets.classes);
  // Without smoothing, a score of -inf in another class must not make the loss NaN.
  if (s != 0) loss = loss - s * MeanOfLast(targets.class_weights * log_prob, 1);
  loss = loss.masked_fill(targets.ignored, 0);
  const std::string_view reduction = Reduction(call);
  loss = reduction == "none" ? loss.squeeze(1) : loss.sum(0);
  if (reduction == "mean") loss = loss / targets.weights.sum();
  return {{loss, dtype}, {log_prob, dtype}, {}, {}};
}

// g w[t] (exp(L) - onehot(t))
Outputs CrossEntropyBackward(const Call& call) {
  if (call.Real("label_smoothing") != 0) throw NotCovered("label_smoothing in the gradient");
  const at::Tensor log_prob = call.Tensor("log_prob");
  const Targets targets = ReadTargets(call, log_prob);
  at::Tensor factor = call.Tensor("grad_loss").reshape({-1, 1}) * targets.weights;
  if (Reduction(call) == "mean") factor = factor / targets.weights.sum();
  const at::Tensor onehot = log_prob.new_zeros(log_prob.sizes()).scatter_(1, targets.classes, 1);
  const at::Tensor gradient = factor * (log_prob.exp() - onehot);
  // If every row is ignored, the mean's gradient is 0 / 0, which a kernel may take as 0.
  return {{gradient, call.DtypeOf("log_prob"), targets.ignored & factor.isnan()}};
}

const Registration kRegistered{{
    {"npu::npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)",
     PlainRmsNorm, Arithmetic::kNormalization},
    {"npu::npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon=1e-06) -> "
     "(Tensor, Tensor, Tensor)",
     AddRmsNorm, Arithmetic::kNormalization},
    {"npu::npu_rms_norm_backward(Tensor dy, Tensor self, Tensor gamma, Tensor rstd) -> "
     "(Tensor, Tensor)",
     RmsNormGrad, Arithmetic::kNormalization},
    {"npu::npu_layer_norm_eval(Tensor input, int[] normalized_shape, Tensor? weight=None, "
     "Tensor? bias=None, float eps=1e-05) -> Tensor",
     LayerNorm, Arithmetic::kNormalization},
    {"npu::npu_group_norm_silu(Tensor input, Tensor? weight, Tensor? bias, int group, "
     "float eps=0.00001) -> (Tensor, Tensor, Tensor)",
     GroupNormSilu, Arithmetic::kNormalization},
    {"npu::npu_scaled_masked_softmax(Tensor x, Tensor mask, Scalar scale=1, "
     "bool fixed_triu_mask=False) -> Tensor",
     MaskedSoftmax, Arithmetic::kNormalization},
    {"npu::npu_scaled_masked_softmax_backward(Tensor y_grad, Tensor y, Tensor mask, Scalar scale, "
     "bool fixed_triu_mask) -> Tensor",
     MaskedSoftmaxBackward, Arithmetic::kNormalization},
    {"npu::npu_cross_entropy_loss(Tensor input, Tensor target, Tensor? weight=None, "
     "str reduction='mean', int ignore_index=-100, float label_smoothing=0.0, "
     "float lse_square_scale_for_zloss=0.0, bool return_zloss=False) -> "
     "(Tensor, Tensor, Tensor, Tensor)",
     CrossEntropy, Arithmetic::kNormalization},
    {"npu::npu_cross_entropy_loss_backward(Tensor grad_loss, Tensor log_prob, Tensor target, "
     "Tensor? weight=None, Tensor? grad_zloss=None, Tensor? lse_for_zloss=None, "
     "str reduction='mean', int ignore_index=-100, float label_smoothing=0.0, "
     "float lse_square_scale_for_zloss=0.0) -> Tensor",
     CrossEntropyBackward, Arithmetic::kNormalization},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
