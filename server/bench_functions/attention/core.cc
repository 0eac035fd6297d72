#include "server/bench_functions/attention/core.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "server/bench_functions/arguments.h"

namespace opjudge::bench::attention {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// 8 MiB in double. A block has at least one row of every query head that shares a key head.
constexpr int64_t kBlockElements = int64_t{1} << 20;
// Taller blocks would compute much of what a causal band hides.
constexpr int64_t kBlockRows = 256;

struct Range {
  // An axis of size 1 is broadcast, and stays whole.
  at::Tensor Of(const at::Tensor& tensor, int64_t axis) const {
    return tensor.size(axis) == 1 ? tensor : tensor.narrow(axis, first, count);
  }

  int64_t first;
  int64_t count;
};

// Some rows of some heads of one sequence, with every column that the band shows to any of them.
struct Block {
  at::Tensor Rows(const at::Tensor& view) const {
    return rows.Of(heads.Of(sequence.queries.Of(view), 0), 1);
  }
  // Of one sequence's [key heads, tokens, size].
  at::Tensor Columns(const at::Tensor& keys) const { return columns.Of(key_heads.Of(keys, 0), 1); }
  // Of a bias or a mask.
  at::Tensor Pairs(const at::Tensor& pairs) const {
    const at::Tensor own = pairs[pairs.size(0) == 1 ? 0 : sequence.queries.batch];
    return columns.Of(rows.Of(heads.Of(own, 0), 1), 2);
  }
  at::Tensor Heads(const at::Tensor& values) const { return heads.Of(values, 0).view({-1, 1, 1}); }

  // Stacks the rows of the query heads that share a key head, so that keys are never repeated.
  at::Tensor Stacked(const at::Tensor& x) const {
    return x.reshape({key_heads.count, heads.count / key_heads.count * rows.count, x.size(2)});
  }
  // x y, for x with the query's heads and y with the key's.
  at::Tensor Times(const at::Tensor& x, const at::Tensor& y) const {
    return Stacked(x).bmm(y).view({heads.count, rows.count, y.size(2)});
  }
  // xᵀ y, summed over the query heads that share a key head.
  at::Tensor TransposedTimes(const at::Tensor& x, const at::Tensor& y) const {
    return Stacked(x).transpose(1, 2).bmm(Stacked(y));
  }

  Sequence sequence;
  Range key_heads;
  Range heads;
  Range rows;
  Range columns;
};

// Rows to which the band shows nothing may be in no block.
std::vector<Block> Blocks(const Problem& problem, const Sequence& sequence) {
  const int64_t queries = sequence.queries.length;
  const int64_t keys = sequence.keys.length;
  if (queries == 0 || keys == 0) return {};
  const int64_t key_heads = problem.key.size(1);
  const int64_t group = problem.query.size(1) / key_heads;
  const int64_t fit = kBlockElements / (group * keys);
  const int64_t row_step = std::clamp<int64_t>(fit, 1, std::min(queries, kBlockRows));
  const int64_t head_step = std::max<int64_t>(fit / row_step, 1);
  const Band& band = sequence.band;

  std::vector<Block> blocks;
  for (int64_t head = 0; head < key_heads; head += head_step) {
    const int64_t heads = std::min(head_step, key_heads - head);
    for (int64_t row = 0; row < queries; row += row_step) {
      const int64_t rows = std::min(row_step, queries - row);
      const int64_t first = band.prefix > 0 ? 0 : std::max<int64_t>(row + band.low, 0);
      const int64_t end = std::min(std::max(row + rows + band.high, band.prefix), keys);
      if (first >= end) continue;
      blocks.push_back({.sequence = sequence,
                        .key_heads = {head, heads},
                        .heads = {head * group, heads * group},
                        .rows = {row, rows},
                        .columns = {first, end - first}});
    }
  }
  return blocks;
}

bool Fits(const Span& span, const at::Tensor& view) {
  return span.batch < view.size(0) && span.start >= 0 && span.length >= 0 &&
         span.length <= view.size(2) - span.start;
}

void Validate(const Problem& problem) {
  const at::Tensor& query = problem.query;
  const at::Tensor& key = problem.key;
  Require(query.size(1) > 0 && key.size(1) > 0 && query.size(1) % key.size(1) == 0,
          "query heads that are no multiple of the key heads");
  Require(query.size(3) == key.size(3), "query and key heads of different sizes");
  Require(key.sizes().slice(0, 3) == problem.value.sizes().slice(0, 3),
          "key and value of different shapes");
  Require(!problem.sink.defined() || problem.sink.sizes().equals({query.size(1)}),
          "a sink that is not one value for each head");
  for (const Sequence& sequence : problem.sequences) {
    Require(
        Fits(sequence.queries, query) && (problem.page_table.defined() || Fits(sequence.keys, key)),
        "sequences that do not fit their tensors");
  }
}

// One sequence's [key heads, tokens, size], from the key or the value.
at::Tensor Tokens(const Problem& problem, std::size_t index, const at::Tensor& view) {
  const Span& keys = problem.sequences[index].keys;
  const at::Tensor& table = problem.page_table;
  if (!table.defined()) return keys.Of(view);
  Require(table.dim() == 2 && table.size(0) > static_cast<int64_t>(index) && view.size(2) > 0 &&
              keys.length >= 0 && keys.length <= table.size(1) * view.size(2),
          "a block_table that is too small for the sequences");
  const int64_t count = (keys.length + view.size(2) - 1) / view.size(2);
  const at::Tensor pages = table[index].narrow(0, 0, count).to(at::kLong);
  Require((pages.ge(0) & pages.lt(view.size(0))).all().item<bool>(),
          "a block_table that points outside the cache");
  return view.index_select(0, pages).transpose(0, 1).flatten(1, 2).narrow(1, 0, keys.length);
}

// A view of zeros that Restore need not copy.
at::Tensor Zeros(const at::Tensor& like, int64_t size, Layout layout) {
  const at::Tensor zeros =
      like.new_zeros({}).expand({like.size(0), like.size(1), like.size(2), size});
  return View(Restore(zeros, layout).contiguous(), layout, like.size(1));
}

at::Tensor PerRow(const at::Tensor& query, const c10::Scalar& value, c10::ScalarType dtype) {
  return query.new_full({query.size(0), query.size(1), query.size(2), 1}, value, dtype);
}

at::Tensor Scores(const Problem& problem, const Block& block, const at::Tensor& keys) {
  at::Tensor scores = block.Times(block.Rows(problem.query), block.Columns(keys).transpose(1, 2));
  scores.mul_(problem.scale);
  if (problem.bias.defined()) scores.add_(block.Pairs(problem.bias), problem.bias_scale);
  if (problem.hidden.defined()) scores.masked_fill_(block.Pairs(problem.hidden).ne(0), -kInfinity);
  const Band& band = block.sequence.band;
  if (band.low == -Band::kUnlimited && band.high == Band::kUnlimited) return scores;
  return scores.masked_fill_(band.Hidden(block.rows.count, block.columns.count, scores.device(),
                                         block.rows.first, block.columns.first),
                             -kInfinity);
}

// P = weights / sum. A blind row has weights of 0 and a sum that is not.
struct Softmax {
  at::Tensor weights;
  at::Tensor max;
  at::Tensor sum;
  at::Tensor blind;
};

Softmax SoftmaxOf(const Problem& problem, const Block& block, const at::Tensor& keys,
                  const Saved& saved = {}) {
  at::Tensor scores = Scores(problem, block, keys);
  at::Tensor max = scores.amax(2, /*keepdim=*/true);
  const at::Tensor blind = max.eq(-kInfinity);
  if (problem.sink.defined()) max = max.maximum(block.Heads(problem.sink));
  if (saved.max.defined()) max = block.Rows(saved.max);
  max = max.masked_fill(blind, 0);
  const at::Tensor weights = scores.sub_(max).exp_();
  at::Tensor sum = saved.sum.defined() ? block.Rows(saved.sum) : weights.sum(2, /*keepdim=*/true);
  if (problem.sink.defined()) sum = sum + (block.Heads(problem.sink) - max).exp();
  return {weights, max, sum.masked_fill(blind, 1), blind};
}

// 1 where dropout keeps an element. The sequence's bits start at `first_bit`, least significant
// first.
at::Tensor Kept(const at::Tensor& bytes, int64_t first_bit, const Block& block) {
  const auto count = [&](const Range& range) {
    return at::arange(range.first, range.first + range.count, bytes.options().dtype(at::kLong));
  };
  const at::Tensor row =
      count(block.heads).view({-1, 1}) * block.sequence.queries.length + count(block.rows);
  const at::Tensor bit =
      row.unsqueeze(2) * block.sequence.keys.length + first_bit + count(block.columns);
  return bytes.take(bit.bitwise_right_shift(3))
      .bitwise_right_shift(bit.bitwise_and(7))
      .bitwise_and(1);
}

}  // namespace

Attended Forward(const Call& call, const Problem& problem) {
  Validate(problem);
  const at::Tensor& query = problem.query;
  const c10::ScalarType dtype = call.DtypeOf("query");
  Attended result{.out = Zeros(query, problem.value.size(3), problem.layout),
                  .max = PerRow(query, 0, query.scalar_type()),
                  .sum = PerRow(query, 1, query.scalar_type()),
                  .blind = PerRow(query, true, at::kBool)};
  int64_t first_bit = 0;
  for (std::size_t i = 0; i < problem.sequences.size(); ++i) {
    const Sequence& sequence = problem.sequences[i];
    const at::Tensor keys = Tokens(problem, i, problem.key);
    const at::Tensor values = Tokens(problem, i, problem.value);
    const int64_t bits = query.size(1) * sequence.queries.length * sequence.keys.length;
    Require(!problem.keep_bits.defined() || first_bit + bits <= 8 * problem.keep_bits.numel(),
            "a dropout_mask that is too short");
    for (const Block& block : Blocks(problem, sequence)) {
      const auto [weights, max, sum, blind] = SoftmaxOf(problem, block, keys);
      if (problem.keep_bits.defined()) {
        weights.mul_(Kept(problem.keep_bits, first_bit, block)).div_(problem.keep_prob);
      }
      // A fused kernel knows the sum only at the end, so it rounds before it divides.
      const at::Tensor out = block.Times(call.Round(weights, dtype), block.Columns(values)) / sum;
      block.Rows(result.out).copy_(out);
      block.Rows(result.max).copy_(max);
      block.Rows(result.sum).copy_(sum);
      block.Rows(result.blind).copy_(blind);
    }
    first_bit += bits;
  }
  return result;
}

// dP = grad Vᵀ    c = rowsum(P dP) = rowsum(grad out)    dS = P (dP - c)
// dQ = scale dS K    dK = scale dSᵀ Q    dV = Pᵀ grad    dsink = -Σ c (the sink's probability)
Gradients Backward(const Call& call, const Problem& problem, const at::Tensor& grad,
                   const Saved& saved, bool of_bias) {
  Validate(problem);
  const at::Tensor& query = problem.query;
  Require(
      grad.sizes().equals({query.size(0), query.size(1), query.size(2), problem.value.size(3)}) &&
          (!saved.out.defined() || saved.out.sizes() == grad.sizes()),
      "a gradient or a saved output that lacks the output's shape");
  const c10::ScalarType dtype = call.DtypeOf("query");
  Gradients result{.query = Zeros(query, query.size(3), problem.layout),
                   .key = Zeros(problem.key, problem.key.size(3), problem.layout),
                   .value = Zeros(problem.value, problem.value.size(3), problem.layout),
                   .blind = PerRow(query, true, at::kBool)};
  if (of_bias) result.bias = query.new_zeros(problem.bias.sizes());
  if (problem.sink.defined()) result.sink = query.new_zeros(problem.sink.sizes());

  for (const Sequence& sequence : problem.sequences) {
    const at::Tensor keys = sequence.keys.Of(problem.key);
    const at::Tensor values = sequence.keys.Of(problem.value);
    for (const Block& block : Blocks(problem, sequence)) {
      const auto [weights, max, sum, blind] = SoftmaxOf(problem, block, keys, saved);
      const at::Tensor p = weights.div_(sum);
      const at::Tensor g = block.Rows(grad);
      const at::Tensor dp = block.Times(g, block.Columns(values).transpose(1, 2));
      const at::Tensor c = (saved.out.defined() ? g * block.Rows(saved.out) : p * dp)
                               .sum(2, /*keepdim=*/true)
                               .masked_fill_(blind, 0);
      const at::Tensor ds = call.Round(dp.sub_(c).mul_(p), dtype);

      block.Rows(result.query).add_(block.Times(ds, block.Columns(keys)), problem.scale);
      block.Columns(sequence.keys.Of(result.key))
          .add_(block.TransposedTimes(ds, block.Rows(query)), problem.scale);
      block.Columns(sequence.keys.Of(result.value))
          .add_(block.TransposedTimes(call.Round(p, dtype), g));
      block.Rows(result.blind).copy_(blind);
      if (of_bias) {
        const at::Tensor part = block.Pairs(result.bias);
        part.add_(ds.sum_to_size(part.sizes()), problem.bias_scale);
      }
      if (problem.sink.defined()) {
        const at::Tensor share = (block.Heads(problem.sink) - max).exp() / sum;
        block.Heads(result.sink).sub_((share * c).sum(1, /*keepdim=*/true));
      }
    }
  }
  return result;
}

}  // namespace opjudge::bench::attention
