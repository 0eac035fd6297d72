#include "server/bench_functions/attention/cuda_modes.h"

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "server/bench_functions/arguments.h"

namespace opjudge::bench::attention {
namespace {

double Scale(const Call& call) {
  return call.Has("scale") ? call.Real("scale") : 1 / std::sqrt(call.Tensor("query").size(-1));
}

Problem Dense(const Call& call, Layout layout, const char* bias = "attn_bias") {
  Problem problem{.layout = layout,
                  .query = View(call.Tensor("query"), layout),
                  .key = View(call.Tensor("key"), layout),
                  .value = View(call.Tensor("value"), layout)};
  problem.sequences = WholeBatches(problem.query, problem.key);
  problem.scale = Scale(call);
  if (call.Has(bias)) {
    problem.bias = call.Tensor(bias);
    while (problem.bias.dim() < 4) problem.bias = problem.bias.unsqueeze(0);
    Require(problem.bias.is_floating_point(), c10::str(bias, " that is not floating-point"));
    for (int64_t axis = 0; axis < 4; ++axis) {
      const int64_t size = problem.bias.size(axis);
      const int64_t full = axis == 3 ? problem.key.size(2) : problem.query.size(axis);
      Require(problem.bias.dim() == 4 && (size == 1 || size == full),
              c10::str(bias, " of shape ", call.Tensor(bias).sizes()));
    }
  }
  return problem;
}

// Reads offsets that start with a zero. `used`, if given, has each sequence's number of keys.
void Pack(const Call& call, const char* queries, const char* keys, const char* used,
          Problem& problem) {
  const auto ends = [&](const char* name) {
    std::vector<int64_t> offsets = IntegersIn(call, name);
    Require(!offsets.empty() && offsets[0] == 0, c10::str(name, " that does not start with 0"));
    offsets.erase(offsets.begin());
    return offsets;
  };
  Require(!problem.bias.defined(), "a bias with packed sequences");
  const std::vector<int64_t> query_ends = ends(queries);
  const bool paged = problem.page_table.defined() && call.Has(used);
  problem.sequences =
      Packed(query_ends, paged ? std::vector<int64_t>(query_ends.size()) : ends(keys));
  if (!call.Has(used)) return;
  const std::vector<int64_t> lengths = IntegersIn(call, used);
  Require(lengths.size() == query_ends.size(),
          c10::str(used, " without a length for each sequence"));
  for (std::size_t i = 0; i < lengths.size(); ++i) problem.sequences[i].keys.length = lengths[i];
}

// Packed sequences, whose keys may lie in a cache of shape [pages, tokens, heads, size].
Problem PackedTnd(const Call& call) {
  Require(!call.Has("attn_bias"), "a bias with packed sequences");
  const Layout key_layout = call.Has("block_table") ? Layout::kBsnd : Layout::kTnd;
  Problem problem{.layout = Layout::kTnd,
                  .query = View(call.Tensor("query"), Layout::kTnd),
                  .key = View(call.Tensor("key"), key_layout),
                  .value = View(call.Tensor("value"), key_layout),
                  .scale = Scale(call),
                  .page_table = call.Tensor("block_table")};
  Pack(call, "cum_seq_q", "cum_seq_k", "seqused_k", problem);
  return problem;
}

}  // namespace

Problem Flash(const Call& call, Layout layout) {
  RejectIfUsed(call, {"alibi_slopes"});
  const bool packed = layout == Layout::kBsnd && call.Tensor("query").dim() == 3;
  Require(packed || !(call.Has("seqused_k") || call.Has("block_table")),
          "seqused_k or block_table without packed sequences");
  Problem problem = packed ? PackedTnd(call) : Dense(call, layout);
  const auto window = [&](std::string_view name) {
    return IntegerOr(call, name, -1) >= 0 ? call.Integer(name) : Band::kUnlimited;
  };
  for (Sequence& sequence : problem.sequences) {
    sequence.band = Band::Around(sequence.LastDiagonal(), window("window_size_left"),
                                 call.Flag("is_causal") ? 0 : window("window_size_right"));
  }
  return problem;
}

Problem FromTopLeft(const Call& call) {
  Problem problem = Dense(call, Layout::kBnsd);
  if (call.Flag("is_causal")) {
    for (Sequence& sequence : problem.sequences) sequence.band = Band::UpTo(0);
  }
  return problem;
}

// Mask type 1 is causal from the top left and 2 from the bottom right. A window includes the
// diagonal.
Problem Efficient(const Call& call) {
  Problem problem = Dense(call, Layout::kBsnd, "bias");
  if (call.Has("cu_seqlens_q")) {
    Pack(call, "cu_seqlens_q", "cu_seqlens_k", "seqlen_k", problem);
  } else {
    Require(!call.Has("seqlen_k"), "seqlen_k without packed sequences");
  }
  const int64_t type = call.Integer("custom_mask_type");
  const int64_t window = IntegerOr(call, "window_size", 0);
  Require(type >= 0 && type <= 2, c10::str("custom_mask_type ", type));
  Require(type != 0 || window <= 0, "window_size without a causal mask");
  if (type == 0) return problem;
  for (Sequence& sequence : problem.sequences) {
    sequence.band = Band::Around(type == 1 ? 0 : sequence.LastDiagonal(),
                                 window > 0 ? window - 1 : Band::kUnlimited, 0);
  }
  return problem;
}

Problem Cudnn(const Call& call, const at::Tensor& log_sum_exp) {
  RejectIfUsed(call, {"seqused_k", "block_table"});
  if (call.Tensor("query").dim() != 3) return FromTopLeft(call);
  Require(!log_sum_exp.defined() || log_sum_exp.dim() != 3,
          "packed sequences with a 3-D log-sum-exp");
  Problem problem = PackedTnd(call);
  if (!call.Flag("is_causal")) return problem;
  for (Sequence& sequence : problem.sequences) {
    Require(sequence.LastDiagonal() == 0,
            "is_causal with packed queries and keys of unequal lengths");
    sequence.band = Band::UpTo(0);
  }
  return problem;
}

}  // namespace opjudge::bench::attention
