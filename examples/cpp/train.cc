// Judges a libtorch program whose tanh is 1% too large. Exits with 1 if a call fails.
#include <ATen/ops/empty_like.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tanh.h>
#include <opjudge/judge.h>
#include <torch/library.h>

#include <exception>
#include <iostream>

namespace {

at::Tensor FaultyTanh(const at::Tensor& input) {
  at::Tensor output = at::empty_like(input);
  return at::tanh_out(output, input).mul_(1.01);
}

int Train() {
  torch::Library kernels(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  kernels.impl("tanh", &FaultyTanh);
  const at::Tensor inputs = at::randn({32, 64});
  const at::Tensor weights = at::randn({64, 8}).requires_grad_();

  opjudge::Judge judge;
  for (int step = 0; step < 3; ++step) {
    const auto capture = judge.Capture();
    inputs.mm(weights).tanh().square().mean().backward();
    weights.detach().sub_(weights.grad(), 0.1);
    weights.grad().zero_();
    judge.MarkStep();
  }

  int failures = 0;
  for (const opjudge::Verdict& verdict : judge.Verdicts()) {
    if (verdict.status != "fail") continue;
    ++failures;
    std::cout << "step " << verdict.step << ", " << verdict.op << ": " << verdict.reason << '\n';
  }
  const opjudge::Verdict claim =
      judge.Check("aten::mm", {inputs, weights.detach()}, {inputs.mm(weights.detach())});
  std::cout << failures << " calls failed; one claim of aten::mm: " << claim.status << '\n';
  return failures > 0 ? 1 : 0;
}

}  // namespace

int main() {
  try {
    return Train();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
