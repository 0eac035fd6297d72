// torch_npu's fused attention and its gradient.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/attention/ascend_modes.h"
#include "server/bench_functions/attention/core.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::attention {
namespace {

// The device repeats each of the softmax's statistics along a last axis.
constexpr int64_t kRepeats = 8;

std::vector<Sequence> TrainingSequences(const Call& call, const Problem& problem) {
  std::vector<int64_t> query_ends = IntegersIn(call, "actual_seq_qlen");
  std::vector<int64_t> key_ends = IntegersIn(call, "actual_seq_kvlen");
  if (problem.layout != Layout::kTnd) {
    Require(query_ends.empty() && key_ends.empty(), "actual_seq_qlen or _kvlen outside TND");
    return WholeBatches(problem.query, problem.key);
  }
  // Trailing zeros switch sequences off.
  while (!query_ends.empty() && !key_ends.empty() && query_ends.back() == 0 &&
         key_ends.back() == 0) {
    query_ends.pop_back();
    key_ends.pop_back();
  }
  Require(!query_ends.empty(), "TND without sequences in actual_seq_qlen");
  return Packed(query_ends, key_ends);
}

void AddPse(const Call& call, Problem& problem) {
  const int64_t type = IntegerOr(call, "pse_type", 1);
  Require(type == 0 || type == 1, c10::str("pse_type ", type));
  if (!call.Has("pse")) return;
  Require(problem.layout != Layout::kTnd, "pse with TND");
  const at::Tensor pse = call.Tensor("pse");
  const at::Tensor& query = problem.query;
  Require(pse.dim() == 4 && (pse.size(0) == 1 || pse.size(0) == query.size(0)) &&
              pse.size(1) == query.size(1) && (pse.size(2) == 1 || pse.size(2) == query.size(2)) &&
              pse.size(3) == problem.key.size(2),
          c10::str("pse of shape ", pse.sizes()));
  problem.bias = pse;
  // Type 1 is added before the scaling.
  problem.bias_scale = type == 1 ? problem.scale : 1;
}

Problem TrainingProblem(const Call& call, std::string_view scale) {
  RejectIfUsed(call, {"padding_mask", "query_rope", "key_rope"});
  for (const char* name : {"q_start_idx", "kv_start_idx"}) {
    for (const int64_t start : call.Integers(name)) Require(start == 0, name);
  }
  const std::string_view statistics = call.Text("softmax_layout");
  Require(statistics.empty() || statistics == "TND", "softmax_layout " + std::string(statistics));

  Problem problem{.layout = LayoutNamed(std::string(call.Text("input_layout")))};
  problem.query = View(call.Tensor("query"), problem.layout, call.Integer("head_num"));
  Require(problem.query.size(1) == call.Integer("head_num") && problem.query.size(3) > 0,
          "a head_num that contradicts the query's shape");
  const int64_t key_heads = call.Tensor("key").size(-1) / problem.query.size(3);
  problem.key = View(call.Tensor("key"), problem.layout, key_heads);
  problem.value = View(call.Tensor("value"), problem.layout, key_heads);
  problem.sequences = TrainingSequences(call, problem);
  problem.scale = call.Real(scale);
  problem.sink = call.Tensor("sink");
  AddPse(call, problem);
  ApplySparseMode(call, call.Integer("sparse_mode"), problem);
  return problem;
}

// Statistics are [B, N, S, 8], or for TND [T, N, 8]. Unless `softmax_layout` says otherwise, that
// shape is only a label, and the memory holds one [N, S, 8] for each sequence.
at::Tensor StoreStatistic(const Call& call, const Problem& problem, const at::Tensor& view) {
  if (problem.layout != Layout::kTnd) return view;
  if (call.Text("softmax_layout") == "TND") return Restore(view, Layout::kTnd);
  // With ones, the rows past the last sequence count as blind.
  at::Tensor stored = view.new_ones({view.size(2), view.size(1), 1});
  for (const Sequence& sequence : problem.sequences) {
    const at::Tensor own = sequence.queries.Of(view);
    stored.narrow(0, sequence.queries.start, sequence.queries.length).view_as(own).copy_(own);
  }
  return stored;
}

at::Tensor LoadStatistic(const Call& call, const Problem& problem, const char* name) {
  const at::Tensor& query = problem.query;
  at::Tensor view = query.new_zeros({query.size(0), query.size(1), query.size(2), 1});
  const at::Tensor given = call.Tensor(name);
  Require(given.numel() == kRepeats * view.numel(), c10::str(name, " of shape ", given.sizes()));
  const at::Tensor values = given.reshape({-1, kRepeats}).select(1, 0);
  if (problem.layout != Layout::kTnd) return values.reshape_as(view);
  const at::Tensor stored = values.reshape({query.size(2), query.size(1), 1});
  if (call.Text("softmax_layout") == "TND") return View(stored, Layout::kTnd);
  for (const Sequence& sequence : problem.sequences) {
    const at::Tensor own = sequence.queries.Of(view);
    own.copy_(stored.narrow(0, sequence.queries.start, sequence.queries.length).reshape_as(own));
  }
  return view;
}

// The returns after the third are an empty tensor and the dropout's state.
template <std::size_t Returns>
Outputs FusionAttention(const Call& call) {
  Problem problem = TrainingProblem(call, "scale");
  const bool drops = call.Real("keep_prob") != 1;
  const bool unknown_mask = drops && !call.Has("dropout_mask");
  Require(!unknown_mask || !problem.sink.defined(), "sink with dropout but no dropout_mask");
  if (drops && !unknown_mask) {
    problem.keep_bits = call.Tensor("dropout_mask");
    problem.keep_prob = call.Real("keep_prob");
    Require(problem.keep_bits.scalar_type() == at::kByte, "a dropout_mask that is not uint8");
    Require(problem.keep_prob > 0, "a keep_prob that is not positive");
  }
  const Attended result = Forward(call, problem);

  Outputs outputs(Returns);
  if (!unknown_mask) {
    outputs[0] = ToOutput(result.out, problem.layout, call.DtypeOf("query"), result.blind);
  }
  // No source says whether the statistics include the sink.
  if (problem.sink.defined()) return outputs;
  const auto statistic = [&](const at::Tensor& view) -> Output {
    const at::Tensor stored = StoreStatistic(call, problem, view);
    return {stored.repeat_interleave(kRepeats, -1), at::kFloat,
            StoreStatistic(call, problem, result.blind)};
  };
  outputs[1] = statistic(result.max);
  outputs[2] = statistic(result.sum);
  return outputs;
}

// The sink's gradient is the last return. Those between it and the third are opaque.
template <std::size_t Returns>
Outputs FusionAttentionGrad(const Call& call) {
  Require(call.Real("keep_prob") == 1, "keep_prob below 1: the dropout's mask cannot be known");
  const Problem problem = TrainingProblem(call, "scale_value");
  const auto view = [&](std::string_view name) {
    return View(call.Tensor(name), problem.layout, problem.query.size(1));
  };
  Saved saved;
  if (call.Has("attention_in") && call.Has("softmax_max") && call.Has("softmax_sum") &&
      !problem.sink.defined()) {
    saved = {.out = view("attention_in"),
             .max = LoadStatistic(call, problem, "softmax_max"),
             .sum = LoadStatistic(call, problem, "softmax_sum")};
  }
  const Gradients result = Backward(call, problem, view("dy"), saved);
  const at::Tensor unused_queries = Unused(problem.sequences, problem.query, &Sequence::queries);
  const at::Tensor unused_keys = Unused(problem.sequences, problem.key, &Sequence::keys);
  Require(!(result.blind & ~unused_queries).any().item<bool>(),
          "the gradient of a row that sees no key");

  Outputs outputs(Returns);
  outputs[0] = ToOutput(result.query, problem.layout, call.DtypeOf("query"), unused_queries);
  outputs[1] = ToOutput(result.key, problem.layout, call.DtypeOf("key"), unused_keys);
  outputs[2] = ToOutput(result.value, problem.layout, call.DtypeOf("value"), unused_keys);
  if (problem.sink.defined()) outputs.back() = {result.sink, call.DtypeOf("sink")};
  return outputs;
}

const Registration kRegistered{{
    {"npu::npu_fusion_attention(Tensor query, Tensor key, Tensor value, int head_num, str "
     "input_layout, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, float "
     "scale=1., float keep_prob=1., int pre_tockens=2147483647, int next_tockens=2147483647, int "
     "inner_precise=0, int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? "
     "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, str "
     "softmax_layout=\"\", Tensor? sink=None, Tensor? dropout_mask=None, int seed=0, int offset=0) "
     "-> (Tensor, Tensor, Tensor, Tensor, int, int, int)",
     FusionAttention<7>, Arithmetic::kFusedProducts},
    {"npu::npu_fusion_attention_v2(Tensor query, Tensor key, Tensor value, int head_num, str "
     "input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, "
     "Tensor? query_rope=None, Tensor? key_rope=None, float scale=1., float keep_prob=1., int "
     "pre_tokens=2147483647, int next_tokens=2147483647, int inner_precise=0, int[]? prefix=None, "
     "int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, bool "
     "gen_mask_parallel=True, bool sync=False, int pse_type=1, int[]? q_start_idx=None, int[]? "
     "kv_start_idx=None, str softmax_layout=\"\", Tensor? sink=None, Tensor? dropout_mask=None, "
     "int seed=0, int offset=0) -> (Tensor, Tensor, Tensor, Tensor, int, int, int)",
     FusionAttention<7>, Arithmetic::kFusedProducts},
    {"npu::npu_fusion_attention_v3(Tensor query, Tensor key, Tensor value, int head_num, str "
     "input_layout, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, float "
     "scale=1., float keep_prob=1., int pre_tockens=2147483647, int next_tockens=2147483647, int "
     "inner_precise=0, int[]? prefix=None, Tensor? actual_seq_qlen=None, Tensor? "
     "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, str "
     "softmax_layout=\"\", Tensor? sink=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
     FusionAttention<6>, Arithmetic::kFusedProducts},
    {"npu::npu_fusion_attention_grad(Tensor query, Tensor key, Tensor value, Tensor dy, int "
     "head_num, str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? "
     "atten_mask=None, Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? "
     "softmax_in=None, Tensor? attention_in=None, float scale_value=1., float keep_prob=1., int "
     "pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0, int seed=0, int "
     "offset=0, int numels=0, int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? "
     "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, str "
     "softmax_layout=\"\", Tensor? sink=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     FusionAttentionGrad<5>, Arithmetic::kFusedProducts},
    {"npu::npu_fusion_attention_grad_v2(Tensor query, Tensor key, Tensor value, Tensor dy, int "
     "head_num, str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? "
     "atten_mask=None, Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? "
     "softmax_in=None, Tensor? attention_in=None, Tensor? query_rope=None, Tensor? key_rope=None, "
     "float scale_value=1., float keep_prob=1., int pre_tokens=2147483647, int "
     "next_tokens=2147483647, int inner_precise=0, int seed=0, int offset=0, int numels=0, int[]? "
     "prefix=None, int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, "
     "bool gen_mask_parallel=True, bool sync=False, int pse_type=1, int[]? q_start_idx=None, "
     "int[]? kv_start_idx=None, str softmax_layout=\"\", Tensor? sink=None) -> (Tensor, Tensor, "
     "Tensor, Tensor, Tensor, Tensor, Tensor)",
     FusionAttentionGrad<7>, Arithmetic::kFusedProducts},
    {"npu::npu_fusion_attention_grad_v3(Tensor query, Tensor key, Tensor value, Tensor dy, int "
     "head_num, str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? "
     "atten_mask=None, Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? "
     "softmax_in=None, Tensor? attention_in=None, float scale_value=1., float keep_prob=1., int "
     "pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0, Tensor? seed=None, "
     "Tensor? offset=None, int[]? prefix=None, Tensor? actual_seq_qlen=None, Tensor? "
     "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, str "
     "softmax_layout=\"\", Tensor? sink=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     FusionAttentionGrad<5>, Arithmetic::kFusedProducts},
}};

}  // namespace
}  // namespace opjudge::bench::attention
