// torch_npu's attention for inference, with its paged caches.

#include <cstdint>
#include <string>
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/attention/ascend_modes.h"
#include "server/bench_functions/attention/core.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::attention {
namespace {

// Plain lengths, of which a single one serves every sequence.
void SetLengths(const Call& call, const char* name, Span Sequence::* side,
                std::vector<Sequence>& sequences) {
  const std::vector<int64_t> lengths = call.Integers(name);
  if (lengths.empty()) return;
  Require(lengths.size() == 1 || lengths.size() >= sequences.size(),
          c10::str(name, " with too few lengths"));
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    (sequences[i].*side).length = lengths[lengths.size() == 1 ? 0 : i];
    Require((sequences[i].*side).length >= 0, c10::str(name, " with a negative length"));
  }
}

std::vector<Sequence> InferenceSequences(const Call& call, const Problem& problem, bool decodes) {
  const bool paged = problem.page_table.defined();
  const std::vector<int64_t> key_lengths = call.Integers("actual_seq_lengths_kv");
  Require(!paged || !key_lengths.empty(), "block_table without actual_seq_lengths_kv");
  std::vector<Sequence> sequences;
  if (problem.layout == Layout::kTnd) {
    const std::vector<int64_t> ends = call.Integers("actual_seq_lengths");
    Require(!ends.empty(), "TND without actual_seq_lengths");
    if (!paged) return Packed(ends, key_lengths);
    sequences = Packed(ends, std::vector<int64_t>(ends.size()));
  } else {
    sequences = WholeBatches(problem.query, problem.key);
    if (!decodes) SetLengths(call, "actual_seq_lengths", &Sequence::queries, sequences);
  }
  SetLengths(call, "actual_seq_lengths_kv", &Sequence::keys, sequences);
  return sequences;
}

Outputs InferAttention(const Call& call) {
  RejectIfUsed(call, {"pse_shift",
                      "dequant_scale1",
                      "quant_scale1",
                      "dequant_scale2",
                      "quant_scale2",
                      "quant_offset2",
                      "antiquant_scale",
                      "antiquant_offset",
                      "key_antiquant_scale",
                      "key_antiquant_offset",
                      "value_antiquant_scale",
                      "value_antiquant_offset",
                      "query_padding_size",
                      "kv_padding_size",
                      "key_shared_prefix",
                      "value_shared_prefix",
                      "actual_shared_prefix_len",
                      "query_rope",
                      "key_rope",
                      "key_rope_antiquant_scale"});
  for (const char* name : {"query", "key", "value"}) {
    Require(call.Tensor(name).is_floating_point(), c10::str("a quantised ", name));
  }
  const std::string name(call.Text("input_layout"));
  const bool transposes = name == "BNSD_BSND";
  const Layout layout = transposes ? Layout::kBnsd : LayoutNamed(name);
  Require(layout != Layout::kSbh, "input_layout SBH");
  const int64_t heads = call.Integer("num_heads");
  const int64_t given_key_heads = call.Integer("num_key_value_heads");
  const int64_t key_heads = given_key_heads == 0 ? heads : given_key_heads;

  Problem problem{.layout = transposes ? Layout::kBsnd : layout,
                  .query = View(call.Tensor("query"), layout, heads),
                  .scale = call.Real("scale"),
                  .page_table = call.Tensor("block_table")};
  const int64_t rank = call.Tensor("key").dim();
  Require(rank != 5, "a 5-D cache");
  const Layout cache_layout = rank == 3 ? Layout::kBsh : Layout::kBnsd;
  const Layout key_layout = problem.page_table.defined() ? cache_layout : layout;
  problem.key = View(call.Tensor("key"), key_layout, key_heads);
  problem.value = View(call.Tensor("value"), key_layout, key_heads);
  Require(problem.query.size(1) == heads && problem.key.size(1) == key_heads,
          "num_heads or num_key_value_heads that contradicts the shapes");
  Require(!problem.page_table.defined() || problem.key.size(2) == call.Integer("block_size"),
          "a block_size that contradicts the cache's shape");

  // For a single query token the device reads only the mask itself, as in mode 1.
  const bool decodes = layout != Layout::kTnd && problem.query.size(2) == 1;
  const int64_t mode = decodes ? 1 : call.Integer("sparse_mode");
  Require(mode <= 4, c10::str("sparse_mode ", mode));
  problem.sequences = InferenceSequences(call, problem, decodes);
  ApplySparseMode(call, mode, problem);

  const Attended result = Forward(call, problem);
  Outputs outputs{ToOutput(result.out, problem.layout, call.DtypeOf("query"), result.blind), {}};
  if (call.Flag("softmax_lse_flag")) {
    outputs[1] = ToOutput(result.LogSumExp(), layout == Layout::kTnd ? layout : Layout::kBnsd,
                          at::kFloat, result.blind);
  }
  return outputs;
}

const Registration kRegistered{{
    {"npu::npu_fused_infer_attention_score(Tensor query, Tensor key, Tensor value, *, Tensor? "
     "pse_shift=None, Tensor? atten_mask=None, SymInt[]? actual_seq_lengths=None, SymInt[]? "
     "actual_seq_lengths_kv=None, Tensor? dequant_scale1=None, Tensor? quant_scale1=None, Tensor? "
     "dequant_scale2=None, Tensor? quant_scale2=None, Tensor? quant_offset2=None, Tensor? "
     "antiquant_scale=None, Tensor? antiquant_offset=None, Tensor? key_antiquant_scale=None, "
     "Tensor? key_antiquant_offset=None, Tensor? value_antiquant_scale=None, Tensor? "
     "value_antiquant_offset=None, Tensor? block_table=None, Tensor? query_padding_size=None, "
     "Tensor? kv_padding_size=None, Tensor? key_shared_prefix=None, Tensor? "
     "value_shared_prefix=None, SymInt[]? actual_shared_prefix_len=None, Tensor? query_rope=None, "
     "Tensor? key_rope=None, Tensor? key_rope_antiquant_scale=None, int num_heads=1, float "
     "scale=1.0, int pre_tokens=2147483647, int next_tokens=2147483647, str input_layout=\"BSH\", "
     "int num_key_value_heads=0, int sparse_mode=0, int inner_precise=0, int block_size=0, int "
     "antiquant_mode=0, int key_antiquant_mode=0, int value_antiquant_mode=0, bool "
     "softmax_lse_flag=False) -> (Tensor, Tensor)",
     InferAttention, Arithmetic::kFusedProducts},
}};

}  // namespace
}  // namespace opjudge::bench::attention
