#include "server/bench_functions/attention/sequences.h"

#include <ATen/ops/ones.h>

#include <algorithm>

#include "server/bench_functions/arguments.h"

namespace opjudge::bench::attention {

at::Tensor View(const at::Tensor& tensor, Layout layout, int64_t heads) {
  const int64_t rank = layout == Layout::kBnsd || layout == Layout::kBsnd ? 4 : 3;
  Require(tensor.defined() && tensor.dim() == rank, "a tensor whose rank does not fit the layout");
  if (layout == Layout::kBnsd) return tensor;
  if (layout == Layout::kBsnd) return tensor.transpose(1, 2);
  if (layout == Layout::kTnd) return tensor.transpose(0, 1).unsqueeze(0);
  Require(heads > 0 && tensor.size(2) % heads == 0, "a width that the heads do not divide");
  const at::Tensor split = tensor.unflatten(2, {heads, tensor.size(2) / heads});
  return layout == Layout::kBsh ? split.transpose(1, 2) : split.permute({1, 2, 0, 3});
}

at::Tensor Restore(const at::Tensor& view, Layout layout) {
  if (layout == Layout::kBnsd) return view;
  if (layout == Layout::kBsnd) return view.transpose(1, 2);
  if (layout == Layout::kTnd) return view[0].transpose(0, 1);
  return (layout == Layout::kBsh ? view.transpose(1, 2) : view.permute({2, 0, 1, 3})).flatten(2);
}

Band Band::Around(int64_t diagonal, int64_t before, int64_t after) {
  // Callers write "no limit" as the largest integer.
  return {.low = diagonal - std::clamp(before, -kUnlimited, kUnlimited),
          .high = diagonal + std::clamp(after, -kUnlimited, kUnlimited)};
}

at::Tensor Band::Hidden(int64_t rows, int64_t columns, c10::Device device, int64_t first_row,
                        int64_t first_column) const {
  const auto local = [&](int64_t diagonal) {
    return std::clamp(diagonal + first_row - first_column, -rows, columns);
  };
  at::Tensor visible = at::ones({rows, columns}, at::TensorOptions(device).dtype(at::kBool));
  visible.triu_(local(low)).tril_(local(high));
  visible.narrow(1, 0, std::clamp<int64_t>(prefix - first_column, 0, columns)).fill_(true);
  return visible.logical_not_();
}

std::vector<Sequence> WholeBatches(const at::Tensor& query, const at::Tensor& key) {
  std::vector<Sequence> sequences(query.size(0));
  for (int64_t batch = 0; batch < query.size(0); ++batch) {
    sequences[batch] = {{batch, 0, query.size(2)}, {batch, 0, key.size(2)}};
  }
  return sequences;
}

std::vector<Sequence> Packed(const std::vector<int64_t>& query_ends,
                             const std::vector<int64_t>& key_ends) {
  Require(query_ends.size() == key_ends.size(), "unequal numbers of query and key sequences");
  std::vector<Sequence> sequences;
  int64_t query = 0;
  int64_t key = 0;
  for (std::size_t i = 0; i < query_ends.size(); ++i) {
    Require(query_ends[i] >= query && key_ends[i] >= key, "sequence offsets that decrease");
    sequences.push_back({{0, query, query_ends[i] - query}, {0, key, key_ends[i] - key}});
    query = query_ends[i];
    key = key_ends[i];
  }
  return sequences;
}

at::Tensor Unused(const std::vector<Sequence>& sequences, const at::Tensor& view,
                  Span Sequence::* side) {
  at::Tensor unused = view.new_ones({view.size(0), 1, view.size(2), 1}, at::kBool);
  for (const Sequence& sequence : sequences) (sequence.*side).Of(unused).fill_(false);
  return unused;
}

Output ToOutput(const at::Tensor& view, Layout layout, c10::ScalarType dtype,
                const at::Tensor& opaque_rows) {
  Output output{Restore(view, layout), dtype};
  if (opaque_rows.any().item<bool>()) {
    output.opaque_where = Restore(opaque_rows.expand_as(view), layout);
  }
  return output;
}

}  // namespace opjudge::bench::attention
