// The attention that every fused form maps onto. For each sequence and head:
//
//   S = scale Q Kᵀ + bias_scale bias, and -∞ where hidden
//   m = rowmax(S)    l = rowsum(exp(S - m))    P = exp(S - m) / l    out = (P keep / keep_prob) V
//
// Tensors are views, as in sequences.h. Only one block of S exists at a time.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "server/bench_functions/attention/sequences.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::attention {

// The tensors after `value` may be undefined.
struct Problem {
  // Of the results.
  Layout layout = Layout::kBnsd;
  at::Tensor query;
  // Each head of these serves an equal run of query heads.
  at::Tensor key;
  at::Tensor value;
  std::vector<Sequence> sequences;
  double scale = 1;
  // Both are [batch or 1, heads or 1, rows or 1, columns]. A sequence uses the top left corner.
  at::Tensor bias;
  at::Tensor hidden;
  double bias_scale = 1;
  // [heads]: one more column of S, which has no value.
  at::Tensor sink;
  // Forward only. Bytes with one bit for each element of each sequence's [heads, rows, columns].
  at::Tensor keep_bits;
  double keep_prob = 1;
  // Forward only. [sequences, pages]: key and value are then caches with a page for each batch.
  at::Tensor page_table;
};

struct Attended {
  at::Tensor out;
  // These three have size 1.
  at::Tensor max;
  at::Tensor sum;
  // True for the rows that see no key or lie in no sequence. Their `out` is zero.
  at::Tensor blind;

  at::Tensor LogSumExp() const { return max + sum.log(); }
};

Attended Forward(const Call& call, const Problem& problem);

// What the forward pass left. It may cover more keys than the call has, as in ring attention.
struct Saved {
  at::Tensor out;
  at::Tensor max;
  at::Tensor sum;
};

struct Gradients {
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor bias;
  at::Tensor sink;
  // As in Attended.
  at::Tensor blind;
};

// If `saved` is left undefined, the softmax is computed anew.
Gradients Backward(const Call& call, const Problem& problem, const at::Tensor& grad,
                   const Saved& saved, bool of_bias = false);

}  // namespace opjudge::bench::attention
