// Batch norm of cuDNN and MIOpen, and the steps of SyncBatchNorm. PyTorch's own schemas do not mark
// the running statistics as written, although its kernels write them.
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/native_batch_norm_backward.h>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

Outputs BatchNorm(const Call& call) {
  const bool training = call.Flag("training");
  if (!training && !(call.Has("running_mean") && call.Has("running_var"))) {
    throw NotCovered("evaluation without running statistics");
  }
  const auto [y, mean, invstd] =
      at::native_batch_norm(call.Tensor("input"), call.Tensor("weight"), call.Tensor("bias"),
                            call.Tensor("running_mean"), call.Tensor("running_var"), training,
                            call.Real("exponential_average_factor"), call.Real("epsilon"));
  return {{y, call.DtypeOf("input")},
          OutputIf(training, mean, call.DtypeOf("weight")),
          OutputIf(training, invstd, call.DtypeOf("weight"))};
}

Outputs BatchNormWithReserve(const Call& call) {
  Outputs outputs = BatchNorm(call);
  outputs.emplace_back();
  return outputs;
}

// Only training takes this path. Despite its name, `save_var` is 1 / sqrt(variance + epsilon).
Outputs BatchNormBackward(const Call& call) {
  if (!call.Has("save_mean") || !call.Has("save_var")) throw NotCovered("no saved statistics");
  const auto [dx, dweight, dbias] = at::native_batch_norm_backward(
      call.Tensor("grad_output"), call.Tensor("input"), call.Tensor("weight"), {}, {},
      call.Tensor("save_mean"), call.Tensor("save_var"), /*train=*/true, call.Real("epsilon"),
      {true, true, true});
  return {{dx, call.DtypeOf("input")},
          {dweight, call.DtypeOf("weight")},
          {dbias, call.DtypeOf("weight")}};
}

// As [batch, channel, position].
at::Tensor Planes(const Call& call, std::string_view name) {
  return call.Tensor(name).unsqueeze(-1).flatten(2);
}

// As [channel, 1], which broadcasts over planes.
at::Tensor PerChannel(const Call& call, std::string_view name) {
  return call.Tensor(name).unsqueeze(1);
}

at::Tensor Centered(const Call& call) { return Planes(call, "input") - PerChannel(call, "mean"); }

at::Tensor Gain(const Call& call) {
  const at::Tensor invstd = PerChannel(call, "invstd");
  return call.Has("weight") ? invstd * PerChannel(call, "weight") : invstd;
}

Outputs LikeInput(const Call& call, const at::Tensor& planes) {
  return {{planes.reshape(call.Tensor("input").sizes()), call.DtypeOf("input")}};
}

Outputs Statistics(const Call& call, const at::Tensor& mean, const at::Tensor& variance) {
  const c10::ScalarType dtype = AtLeastFloat(call.DtypeOf("input"));
  return {{mean, dtype}, {(variance + call.Real("eps")).rsqrt(), dtype}};
}

Outputs LocalStatistics(const Call& call) {
  const at::Tensor x = Planes(call, "input");
  const at::Tensor mean = x.mean(at::IntArrayRef{0, 2});
  return Statistics(call, mean, (x - mean.unsqueeze(1)).square().mean(at::IntArrayRef{0, 2}));
}

// Each row of `mean` and `invstd` is one rank's. The whole variance is the mean of the ranks'
// variances plus the variance of their means.
Outputs GatherStatistics(const Call& call) {
  const at::Tensor means = call.Tensor("mean");
  const at::Tensor counts = call.Has("counts")
                                ? call.Tensor("counts").to(call.working_type()).unsqueeze(1)
                                : means.new_full({means.size(0), 1}, call.Integer("count"));
  const at::Tensor total = counts.sum();
  const at::Tensor variances = call.Tensor("invstd").pow(-2) - call.Real("eps");
  const at::Tensor mean = (means * counts).sum(0) / total;
  const at::Tensor squares = ((variances + (means - mean).square()) * counts).sum(0);

  const double momentum = call.Real("momentum");
  if (call.Has("running_mean")) call.Tensor("running_mean").lerp_(mean, momentum);
  if (call.Has("running_var")) call.Tensor("running_var").lerp_(squares / (total - 1), momentum);
  return Statistics(call, mean, squares / total);
}

Outputs Normalize(const Call& call) {
  const at::Tensor y = Centered(call) * Gain(call);
  return LikeInput(call, call.Has("bias") ? y + PerChannel(call, "bias") : y);
}

Outputs GradientSums(const Call& call) {
  const at::Tensor dy = Planes(call, "grad_out");
  const at::Tensor sum_dy = dy.sum(at::IntArrayRef{0, 2});
  const at::Tensor sum_dy_xmu = (dy * Centered(call)).sum(at::IntArrayRef{0, 2});
  const c10::ScalarType sums = call.DtypeOf("mean");
  const bool affine = call.Has("weight");
  const c10::ScalarType parameters = affine ? call.DtypeOf("weight") : sums;
  return {OutputIf(call.Flag("input_g"), sum_dy, sums),
          OutputIf(call.Flag("input_g"), sum_dy_xmu, sums),
          OutputIf(affine && call.Flag("weight_g"), sum_dy_xmu * call.Tensor("invstd"), parameters),
          OutputIf(affine && call.Flag("bias_g"), sum_dy, parameters)};
}

// dx = (dy - mean(dy) - (x - mean) invstd² mean(dy (x - mean))) invstd weight, over all ranks.
Outputs InputGradient(const Call& call) {
  const at::Tensor total = call.Tensor("count").sum().to(call.working_type());
  const at::Tensor slope =
      PerChannel(call, "invstd").square() * PerChannel(call, "sum_dy_xmu") / total;
  const at::Tensor dy = Planes(call, "grad_out") - PerChannel(call, "sum_dy") / total;
  return LikeInput(call, (dy - Centered(call) * slope) * Gain(call));
}

const Registration kRegistered{{
    {"aten::cudnn_batch_norm(Tensor input, Tensor weight, Tensor? bias, Tensor(a!)? running_mean, "
     "Tensor(b!)? running_var, bool training, float exponential_average_factor, float epsilon) "
     "-> (Tensor, Tensor, Tensor, Tensor)",
     BatchNormWithReserve, Arithmetic::kNormalization},
    {"aten::miopen_batch_norm(Tensor input, Tensor weight, Tensor? bias, Tensor(a!)? running_mean, "
     "Tensor(b!)? running_var, bool training, float exponential_average_factor, float epsilon) "
     "-> (Tensor, Tensor, Tensor)",
     BatchNorm, Arithmetic::kNormalization},
    {"aten::cudnn_batch_norm_backward(Tensor input, Tensor grad_output, Tensor weight, "
     "Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_var, "
     "float epsilon, Tensor? reserveSpace) -> (Tensor, Tensor, Tensor)",
     BatchNormBackward, Arithmetic::kNormalization},
    {"aten::miopen_batch_norm_backward(Tensor input, Tensor grad_output, Tensor weight, "
     "Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_var, "
     "float epsilon) -> (Tensor, Tensor, Tensor)",
     BatchNormBackward, Arithmetic::kNormalization},
    {"aten::batch_norm_stats(Tensor input, float eps) -> (Tensor, Tensor)", LocalStatistics,
     Arithmetic::kNormalization},
    {"aten::batch_norm_gather_stats(Tensor input, Tensor mean, Tensor invstd, "
     "Tensor(a!)? running_mean, Tensor(b!)? running_var, float momentum, float eps, int count) "
     "-> (Tensor, Tensor)",
     GatherStatistics, Arithmetic::kNormalization},
    {"aten::batch_norm_gather_stats_with_counts(Tensor input, Tensor mean, Tensor invstd, "
     "Tensor(a!)? running_mean, Tensor(b!)? running_var, float momentum, float eps, Tensor counts) "
     "-> (Tensor, Tensor)",
     GatherStatistics, Arithmetic::kNormalization},
    {"aten::batch_norm_elemt(Tensor input, Tensor? weight, Tensor? bias, Tensor mean, "
     "Tensor invstd, float eps) -> Tensor",
     Normalize, Arithmetic::kNormalization},
    {"aten::batch_norm_backward_reduce(Tensor grad_out, Tensor input, Tensor mean, Tensor invstd, "
     "Tensor? weight, bool input_g, bool weight_g, bool bias_g) "
     "-> (Tensor, Tensor, Tensor, Tensor)",
     GradientSums, Arithmetic::kNormalization},
    {"aten::batch_norm_backward_elemt(Tensor grad_out, Tensor input, Tensor mean, Tensor invstd, "
     "Tensor? weight, Tensor sum_dy, Tensor sum_dy_xmu, Tensor count) -> Tensor",
     InputGradient, Arithmetic::kNormalization},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
