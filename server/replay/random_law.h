// What is known of the numbers that a random call draws.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>

#include "server/replay/invocation.h"

namespace opjudge {

// Independent draws, each with a distribution of its own if the parameters are tensors.
struct Law {
  // Gives a parameter's values, in double, at the draws that are being looked at.
  using Pick = std::function<at::Tensor(const at::Tensor& parameter)>;

  at::Tensor draws;
  // Both ends are included. They broadcast against the draws.
  at::Tensor low;
  at::Tensor high;
  bool whole_numbers = false;

  // The probability of a draw up to `x`. Empty where libtorch has no function for it; the mean and
  // variance then stand in.
  std::function<at::Tensor(const at::Tensor& x, const Pick& pick)> cdf;
  at::Tensor mean;
  at::Tensor variance;

  // A kernel rounds at the size of this, if it is larger than the draw.
  at::Tensor offset;
  // How far off a healthy kernel's probabilities may be, for working in few bits.
  double coarseness = 0;
  // A probability at which every draw's distribution jumps.
  std::optional<double> jump;
};

// Ones with probability `p`, as a kernel that works in `type` draws them.
Law CoinFlips(const at::Tensor& draws, const at::Tensor& p, c10::ScalarType type);
Law Uniform(const at::Tensor& draws, double from, double to);

// The law of an operator whose only output is its draws. Empty if there is none for this call.
std::optional<Law> LawOf(const Invocation& call, const at::Tensor& output);

}  // namespace opjudge
