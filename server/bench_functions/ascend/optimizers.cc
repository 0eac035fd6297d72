// Fused Adam. Both forms update var, m and v in place.
#include <cmath>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {
namespace {

// β average + (1 - β) value, in place, for the average that the argument `name` holds.
at::Tensor UpdateAverage(const Call& call, std::string_view name, double beta,
                         const at::Tensor& value) {
  const at::Tensor average = call.Tensor(name);
  return average.copy_(call.Round(beta * average + (1 - beta) * value, call.DtypeOf(name)));
}

Outputs State(const Call& call) {
  return {{call.Tensor("var"), call.DtypeOf("var")},
          {call.Tensor("m"), call.DtypeOf("m")},
          {call.Tensor("v"), call.DtypeOf("v")}};
}

// var -= lr sqrt(1 - β2ᵗ) / (1 - β1ᵗ) u / (sqrt(v) + ε), where u is m or Nesterov's look ahead.
Outputs Adam(const Call& call) {
  const double beta1 = call.Real("beta1");
  const at::Tensor g = call.Tensor("grad");
  const at::Tensor m = UpdateAverage(call, "m", beta1, g);
  const at::Tensor v = UpdateAverage(call, "v", call.Real("beta2"), g.square());
  const at::Tensor u = call.Flag("use_nesterov") ? beta1 * m + (1 - beta1) * g : m;
  const double rate =
      call.Real("lr") * std::sqrt(1 - call.Real("beta2_power")) / (1 - call.Real("beta1_power"));
  call.Tensor("var").sub_(rate * u / (v.sqrt() + call.Real("epsilon")));
  return State(call);
}

// AMSGrad's max(max_grad_norm, v). Whether a device stores it is unknown, so the argument ends up
// as whatever the device left there.
at::Tensor RunningMaximum(const Call& call, const at::Tensor& v) {
  const at::Tensor previous = call.Tensor("max_grad_norm");
  if (!previous.defined()) throw NotCovered("amsgrad without max_grad_norm");
  const at::Tensor maximum = previous.maximum(v);
  const at::Tensor left = call.ClaimedArgument("max_grad_norm");
  if (left.defined() && left.sizes() == previous.sizes()) previous.copy_(left);
  return maximum;
}

// var = var (1 - lr decay) - lr m / (1 - β1ᵗ) / (sqrt(u / (1 - β2ᵗ)) + ε), where u is v or its
// running maximum. Unlike Adam, this is given the powers of the step before.
Outputs AdamW(const Call& call) {
  const double beta1 = call.Real("beta1");
  const double beta2 = call.Real("beta2");
  const double lr = call.Real("lr");
  const at::Tensor g = call.Flag("maximize") ? -call.Tensor("grad") : call.Tensor("grad");
  const at::Tensor m = UpdateAverage(call, "m", beta1, g);
  const at::Tensor v = UpdateAverage(call, "v", beta2, g.square());
  const at::Tensor u = call.Flag("amsgrad") ? RunningMaximum(call, v) : v;
  const at::Tensor mean = m / (1 - call.Real("beta1_power") * beta1);
  const at::Tensor deviation = (u / (1 - call.Real("beta2_power") * beta2)).sqrt();
  call.Tensor("var")
      .mul_(1 - lr * call.Real("weight_decay"))
      .sub_(lr * mean / (deviation + call.Real("epsilon")));
  return State(call);
}

const Registration kRegistered{{
    {"npu::npu_apply_adam.out(Scalar beta1_power, Scalar beta2_power, Scalar lr, Scalar beta1, "
     "Scalar beta2, Scalar epsilon, Tensor grad, bool? use_locking, bool? use_nesterov, *, "
     "Tensor(a!) var, Tensor(b!) m, Tensor(c!) v) -> (Tensor(a!), Tensor(b!), Tensor(c!))",
     Adam, Arithmetic::kMath},
    {"npu::npu_apply_adam_w.out(Scalar beta1_power, Scalar beta2_power, Scalar lr, "
     "Scalar weight_decay, Scalar beta1, Scalar beta2, Scalar epsilon, Tensor grad, "
     "Tensor(d!)? max_grad_norm, bool? amsgrad, bool? maximize, *, Tensor(a!) var, Tensor(b!) m, "
     "Tensor(c!) v) -> (Tensor(a!), Tensor(b!), Tensor(c!))",
     AdamW, Arithmetic::kMath},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
