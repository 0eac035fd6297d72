#include "server/replay/warm_up.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/rand.h>

namespace opjudge {

void WarmUpLibtorch() {
  // Large enough to be shared between threads.
  const at::Tensor matrix = at::rand({256, 256});
  matrix.mm(matrix).tanh().sum();
  const at::Tensor corner = matrix.narrow(0, 0, 32).narrow(1, 0, 32).contiguous();
  corner.to(at::kBFloat16).mm(corner.to(at::kBFloat16));
  at::fft_rfft(corner);
  at::linalg_qr(corner);
  at::conv2d(corner.view({4, 4, 8, 8}), corner.view({16, 4, 4, 4}));
}

}  // namespace opjudge
