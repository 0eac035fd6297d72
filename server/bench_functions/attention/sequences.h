// Where attention's sequences lie in their tensors, and which keys each query sees. A view has the
// shape [batch, heads, tokens, size], whatever its layout in memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::attention {

// H is heads times size. T is the tokens of all sequences, end to end, and is seen as one batch.
enum class Layout : std::uint8_t { kBnsd, kBsnd, kBsh, kSbh, kTnd };

// Only the layouts with H need `heads`.
at::Tensor View(const at::Tensor& tensor, Layout layout, int64_t heads = 0);
// The inverse of View.
at::Tensor Restore(const at::Tensor& view, Layout layout);

// Row i sees column j if low <= j - i <= high, or j < prefix.
struct Band {
  static constexpr int64_t kUnlimited = int64_t{1} << 40;

  // The columns from `before` left of a diagonal to `after` right of it.
  static Band Around(int64_t diagonal, int64_t before, int64_t after);
  static Band UpTo(int64_t diagonal) { return {.high = diagonal}; }

  // [rows, columns], true where hidden, for the part that starts at the given row and column.
  at::Tensor Hidden(int64_t rows, int64_t columns, c10::Device device, int64_t first_row = 0,
                    int64_t first_column = 0) const;

  int64_t low = -kUnlimited;
  int64_t high = kUnlimited;
  int64_t prefix = 0;
};

// Where a sequence's tokens lie.
struct Span {
  // [heads, length, size]
  at::Tensor Of(const at::Tensor& view) const { return view[batch].narrow(1, start, length); }

  int64_t batch = 0;
  int64_t start = 0;
  int64_t length = 0;
};

struct Sequence {
  // The value of j - i that passes through the bottom right corner.
  int64_t LastDiagonal() const { return keys.length - queries.length; }

  Span queries;
  Span keys;
  Band band;
};

// One sequence for each batch, with all of its tokens.
std::vector<Sequence> WholeBatches(const at::Tensor& query, const at::Tensor& key);
// Sequences end to end, from their cumulative ends.
std::vector<Sequence> Packed(const std::vector<int64_t>& query_ends,
                             const std::vector<int64_t>& key_ends);

// [batch, 1, tokens, 1], true for the tokens of `view` that no sequence has on the given side.
at::Tensor Unused(const std::vector<Sequence>& sequences, const at::Tensor& view,
                  Span Sequence::* side);

// A view as an output in `layout`. `opaque_rows` has size 1.
Output ToOutput(const at::Tensor& view, Layout layout, c10::ScalarType dtype,
                const at::Tensor& opaque_rows);

}  // namespace opjudge::bench::attention
