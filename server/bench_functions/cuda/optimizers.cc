// Fused optimizers and AMP's unscaling. The CPU's kernels insist on a float32 `grad_scale`, so they
// cannot run in float64, and on states in the parameters' dtype, which CUDA's do not.
#include <cmath>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::cuda {
namespace {

double ValueOf(const at::Tensor& scalar) { return scalar.item().toDouble(); }

double LearningRate(const Call& call) {
  return call["lr"].isTensor() ? ValueOf(call.Tensor("lr")) : call.Real("lr");
}

// Calls `update` with each parameter's index, the parameter, and the gradient to descend along.
// The stored gradients lose their scale. After an overflow nothing changes.
Outputs ForEachParameter(const Call& call, const auto& update) {
  if (call.Has("found_inf") && ValueOf(call.Tensor("found_inf")) != 0) return {};
  const std::vector<at::Tensor> parameters = call.Tensors("self");
  const std::vector<at::Tensor> gradients = call.Tensors("grads");
  for (size_t index = 0; index < parameters.size(); ++index) {
    const at::Tensor& gradient = gradients.at(index);
    if (call.Has("grad_scale")) gradient.div_(ValueOf(call.Tensor("grad_scale")));
    update(index, parameters[index], call.Flag("maximize") ? -gradient : gradient);
  }
  return {};
}

// A zero coefficient must not turn an infinite parameter into NaN.
at::Tensor WithDecay(const Call& call, const at::Tensor& gradient, const at::Tensor& parameter) {
  const double decay = call.Real("weight_decay");
  return decay == 0 ? gradient : gradient + decay * parameter;
}

// p -= lr m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + eps), where t already counts this step.
template <bool DecouplesDecay>
Outputs Adam(const Call& call) {
  const std::vector<at::Tensor> means = call.Tensors("exp_avgs");
  const std::vector<at::Tensor> squares = call.Tensors("exp_avg_sqs");
  const std::vector<at::Tensor> peaks = call.Tensors("max_exp_avg_sqs");
  const std::vector<at::Tensor> steps = call.Tensors("state_steps");
  const double lr = LearningRate(call);
  const double beta1 = call.Real("beta1");
  const double beta2 = call.Real("beta2");
  return ForEachParameter(call, [&](size_t index, const at::Tensor& p, const at::Tensor& gradient) {
    if (DecouplesDecay) p.mul_(1 - lr * call.Real("weight_decay"));
    const at::Tensor g = DecouplesDecay ? gradient : WithDecay(call, gradient, p);
    const at::Tensor m = means.at(index).mul_(beta1).add_(g, 1 - beta1);
    at::Tensor v = squares.at(index).mul_(beta2).addcmul_(g, g, 1 - beta2);
    if (call.Flag("amsgrad")) v = peaks.at(index).copy_(peaks.at(index).maximum(v));
    const double t = ValueOf(steps.at(index));
    const at::Tensor root = v.sqrt() / std::sqrt(1 - std::pow(beta2, t));
    p.addcdiv_(m, root + call.Real("eps"), -lr / (1 - std::pow(beta1, t)));
  });
}

// b = momentum b + (1 - dampening) g, then p -= lr b, or lr (g + momentum b) after Nesterov.
Outputs Sgd(const Call& call) {
  const std::vector<at::Tensor> buffers = call.Tensors("momentum_buffer_list");
  const double momentum = call.Real("momentum");
  return ForEachParameter(call, [&](size_t index, const at::Tensor& p, const at::Tensor& gradient) {
    at::Tensor g = WithDecay(call, gradient, p);
    if (momentum != 0) {
      const at::Tensor& b = buffers.at(index);
      b.copy_(call.Flag("is_first_step") ? g : momentum * b + (1 - call.Real("dampening")) * g);
      g = call.Flag("nesterov") ? g + momentum * b : b;
    }
    p.sub_(g, LearningRate(call));
  });
}

// s += g², then p -= lr / (1 + (t - 1) lr_decay) g / (sqrt(s) + eps).
Outputs Adagrad(const Call& call) {
  const std::vector<at::Tensor> sums = call.Tensors("state_sums");
  const std::vector<at::Tensor> steps = call.Tensors("state_steps");
  return ForEachParameter(call, [&](size_t index, const at::Tensor& p, const at::Tensor& gradient) {
    const at::Tensor g = WithDecay(call, gradient, p);
    const at::Tensor s = sums.at(index).addcmul_(g, g);
    const double slowdown = 1 + (ValueOf(steps.at(index)) - 1) * call.Real("lr_decay");
    p.addcdiv_(g, s.sqrt() + call.Real("eps"), -LearningRate(call) / slowdown);
  });
}

// The flag is only ever raised, so that it gathers several calls.
Outputs Unscale(const Call& call) {
  for (const at::Tensor& gradient : call.Tensors("self")) {
    if (!gradient.isfinite().all().item().toBool()) call.Tensor("found_inf").fill_(1);
    gradient.mul_(ValueOf(call.Tensor("inv_scale")));
  }
  return {};
}

// These overloads differ only in the type of `lr`.
#define ADAM_SCHEMA(name, lr_type)                                                            \
  "aten::" name                                                                               \
  "(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] exp_avgs, "                           \
  "Tensor(d!)[] exp_avg_sqs, Tensor(e!)[] max_exp_avg_sqs, Tensor[] state_steps, *, " lr_type \
  " lr, float beta1, float beta2, float weight_decay, float eps, bool amsgrad, "              \
  "bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()"
#define SGD_SCHEMA(name, lr_type)                                               \
  "aten::" name                                                                 \
  "(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] momentum_buffer_list, " \
  "*, float weight_decay, float momentum, " lr_type                             \
  " lr, float dampening, bool nesterov, "                                       \
  "bool maximize, bool is_first_step, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()"

const Registration kRegistered{{
    {ADAM_SCHEMA("_fused_adam_", "float"), Adam<false>, Arithmetic::kMath},
    {ADAM_SCHEMA("_fused_adam_.tensor_lr", "Tensor"), Adam<false>, Arithmetic::kMath},
    {ADAM_SCHEMA("_fused_adamw_", "float"), Adam<true>, Arithmetic::kMath},
    {ADAM_SCHEMA("_fused_adamw_.tensor_lr", "Tensor"), Adam<true>, Arithmetic::kMath},
    {SGD_SCHEMA("_fused_sgd_", "float"), Sgd, Arithmetic::kMath},
    {SGD_SCHEMA("_fused_sgd_.tensor_lr", "Tensor"), Sgd, Arithmetic::kMath},
    {"aten::_fused_adagrad_(Tensor(a!)[] self, Tensor(b!)[] grads, Tensor(c!)[] state_sums, "
     "Tensor(d!)[] state_steps, *, float lr, float lr_decay, float weight_decay, float eps, "
     "bool maximize, Tensor? grad_scale=None, Tensor? found_inf=None) -> ()",
     Adagrad, Arithmetic::kMath},
    {"aten::_fused_adagrad_.tensor_lr(Tensor(a!)[] self, Tensor(b!)[] grads, "
     "Tensor(c!)[] state_sums, Tensor[] state_steps, *, Tensor lr, float lr_decay, "
     "float weight_decay, float eps, bool maximize, Tensor? grad_scale=None, "
     "Tensor? found_inf=None) -> ()",
     Adagrad, Arithmetic::kMath},
    {"aten::_amp_foreach_non_finite_check_and_unscale_(Tensor(a!)[] self, Tensor(b!) found_inf, "
     "Tensor inv_scale) -> ()",
     Unscale, Arithmetic::kPointwise},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
