// Prints what the C++ interface costs, on small and on large tensors.
#include <ATen/ops/allclose.h>
#include <ATen/ops/rand.h>
#include <opjudge/judge.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <format>
#include <iostream>
#include <stdexcept>

namespace {

double SecondsEach(int repeats, const auto& work, const auto& finish) {
  work();
  finish();
  const auto start = std::chrono::steady_clock::now();
  for (int count = 0; count < repeats; ++count) work();
  finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

void TimeSteps(opjudge::Judge& judge, int64_t width, int repeats) {
  const at::Tensor inputs = at::rand({width, width});
  const at::Tensor weights = at::rand({width, width}).div_(width).requires_grad_();
  const auto step = [&] {
    inputs.mm(weights).tanh().square().mean().backward();
    weights.detach().sub_(weights.grad(), 1e-3);
    weights.grad().zero_();
  };
  const double native = SecondsEach(repeats, step, [] {});
  const auto capture = judge.Capture();
  const double judged = SecondsEach(repeats, step, [&] { judge.Wait(); });
  std::cout << std::format("C++ step, width {}: {:.3f} ms, {:.1f}x native\n", width, judged * 1e3,
                           judged / native);
}

void TimeCheck(opjudge::Judge& judge, const char* label, int64_t size, int repeats) {
  const at::Tensor input = at::rand({size});
  const at::Tensor result = input.exp();
  const auto inline_check = [&] {
    at::allclose(result, input.to(at::kDouble).exp().to(at::kFloat));
  };
  const double plain = SecondsEach(repeats, inline_check, [] {});
  const double took =
      SecondsEach(repeats, [&] { judge.Check("aten::exp", {input}, {result}); }, [] {});
  std::cout << std::format("C++ Check, {}: {:.2f} ms, {:.2f}x allclose in float64\n", label,
                           took * 1e3, took / plain);
}

void Run() {
  opjudge::Judge judge;
  TimeSteps(judge, 16, 2000);
  TimeSteps(judge, 1536, 5);
  TimeCheck(judge, "4 floats", 4, 200);
  TimeCheck(judge, "64 MiB", int64_t{1} << 24, 3);
  const auto passed = [](const opjudge::Verdict& verdict) { return verdict.status == "pass"; };
  if (!std::ranges::all_of(judge.Verdicts(), passed))
    throw std::runtime_error("a call did not pass");
}

}  // namespace

int main() {
  try {
    Run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
