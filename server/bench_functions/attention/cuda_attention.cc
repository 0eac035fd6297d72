// PyTorch's flash, memory-efficient and cuDNN attention, and the form that other vendors override.
// The returns after the log-sum-exp are lengths, random state and a debugging aid, and are opaque.

#include <cstdint>
#include <string>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/attention/core.h"
#include "server/bench_functions/attention/cuda_modes.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::attention {
namespace {

// A log-sum-exp is [sequences, heads, width], where the rows may be padded to the width.
Output PaddedLogSumExp(const Problem& problem, const Attended& result, int64_t width) {
  const auto pad = [&](const at::Tensor& view) {
    // With ones, the padding counts as blind.
    at::Tensor padded = view.new_ones({std::ssize(problem.sequences), view.size(1), width});
    for (int64_t i = 0; i < padded.size(0); ++i) {
      const Span& rows = problem.sequences[i].queries;
      Require(rows.length <= width, "a sequence that is longer than the stated maximum");
      padded[i].narrow(1, 0, rows.length).copy_(rows.Of(view).squeeze(2));
    }
    return padded;
  };
  return {pad(result.LogSumExp()), at::kFloat, pad(result.blind)};
}

// For packed sequences it may be [heads, tokens] instead.
Output PackedLogSumExp(const Attended& result) {
  return {result.LogSumExp()[0].squeeze(2), at::kFloat, result.blind[0].squeeze(2)};
}

at::Tensor LoadLogSumExp(const Call& call, const Problem& problem) {
  const at::Tensor& query = problem.query;
  at::Tensor view = query.new_zeros({query.size(0), query.size(1), query.size(2), 1});
  const at::Tensor given = call.Tensor("logsumexp");
  const std::string shape = c10::str("logsumexp of shape ", given.sizes());
  if (problem.layout == Layout::kTnd && given.dim() == 2) {
    Require(given.sizes().equals({query.size(1), query.size(2)}), shape);
    return given.reshape_as(view);
  }
  const at::Tensor padded = given.dim() == 4 ? given.squeeze(3) : given;
  Require(padded.dim() == 3 && padded.size(0) == std::ssize(problem.sequences) &&
              padded.size(1) == query.size(1),
          shape);
  for (int64_t i = 0; i < padded.size(0); ++i) {
    const Span& rows = problem.sequences[i].queries;
    Require(rows.length <= padded.size(2), shape);
    rows.Of(view).copy_(padded[i].narrow(1, 0, rows.length).unsqueeze(2));
  }
  return view;
}

bool ClaimsRank(const Call& call, int64_t rank) {
  return call.Claimed(1).defined() && call.Claimed(1).dim() == rank;
}

// Flash and efficient attention write zeros to a row that sees no key.
Output ZeroWhereBlind(const Call& call, const Problem& problem, const Attended& result) {
  return ToOutput(result.out, problem.layout, call.DtypeOf("query"),
                  Unused(problem.sequences, problem.query, &Sequence::queries));
}

Outputs FlashForward(const Call& call, Layout layout, std::size_t returns) {
  const Problem problem = Flash(call, layout);
  const Attended result = Forward(call, problem);
  Outputs outputs(returns);
  outputs[0] = ZeroWhereBlind(call, problem, result);
  if (problem.layout != Layout::kTnd) {
    outputs[1] = PaddedLogSumExp(problem, result, problem.query.size(2));
  } else if (ClaimsRank(call, 3)) {
    // As older releases have it.
    outputs[1] = PaddedLogSumExp(problem, result, call.Integer("max_q"));
  } else {
    outputs[1] = PackedLogSumExp(result);
  }
  return outputs;
}

Outputs EfficientForward(const Call& call, const Problem& problem, std::size_t returns) {
  const Attended result = Forward(call, problem);
  Outputs outputs(returns);
  outputs[0] = ZeroWhereBlind(call, problem, result);
  if (!call.Flag("compute_log_sumexp")) return outputs;
  const int64_t rows = call.Has("cu_seqlens_q") && call.Has("max_seqlen_q")
                           ? call.Integer("max_seqlen_q")
                           : problem.query.size(2);
  // CUDA pads the rows to a multiple of 32, and ROCm does not.
  const bool compact = ClaimsRank(call, 3) && call.Claimed(1).size(2) == rows;
  outputs[1] = PaddedLogSumExp(problem, result, compact ? rows : (rows + 31) / 32 * 32);
  return outputs;
}

Outputs CudnnForward(const Call& call) {
  const Problem problem = Cudnn(call, call.Claimed(1));
  const Attended result = Forward(call, problem);
  Outputs outputs(9);
  outputs[0] = ToOutput(result.out, problem.layout, call.DtypeOf("query"), result.blind);
  if (!call.Flag("compute_log_sumexp")) return outputs;
  if (problem.layout == Layout::kTnd) {
    outputs[1] = PackedLogSumExp(result);
  } else if (ClaimsRank(call, 3)) {
    // As older releases have it.
    outputs[1] = PaddedLogSumExp(problem, result, problem.query.size(2));
  } else {
    outputs[1] = {result.LogSumExp(), at::kFloat, result.blind};
  }
  return outputs;
}

Outputs OverrideableForward(const Call& call) {
  const Problem problem = FromTopLeft(call);
  const Attended result = Forward(call, problem);
  Outputs outputs(9);
  outputs[0] = ToOutput(result.out, problem.layout, call.DtypeOf("query"), result.blind);
  // Only a backward pass reads the log-sum-exp, so without one a vendor need not fill it.
  if (call.RequiresGrad("query") || call.RequiresGrad("key") || call.RequiresGrad("value")) {
    outputs[1] = PaddedLogSumExp(problem, result, problem.query.size(2));
  }
  return outputs;
}

// `bias` names the bias if its gradient is wanted.
Outputs GradientsOf(const Call& call, const Problem& problem, std::size_t returns,
                    const char* bias = nullptr) {
  const at::Tensor grad = call.Tensor(call.Has("grad_out") ? "grad_out" : "grad_out_");
  const at::Tensor log_sum_exp = LoadLogSumExp(call, problem);
  const Saved saved{.out = View(call.Tensor("out"), problem.layout),
                    .max = log_sum_exp,
                    .sum = log_sum_exp.new_ones(log_sum_exp.sizes())};
  const bool of_bias = bias != nullptr && problem.bias.defined();
  const Gradients result = Backward(call, problem, View(grad, problem.layout), saved, of_bias);
  const at::Tensor unused_keys = Unused(problem.sequences, problem.key, &Sequence::keys);
  Outputs outputs(returns);
  outputs[0] = ToOutput(result.query, problem.layout, call.DtypeOf("query"), result.blind);
  outputs[1] = ToOutput(result.key, problem.layout, call.DtypeOf("key"), unused_keys);
  outputs[2] = ToOutput(result.value, problem.layout, call.DtypeOf("value"), unused_keys);
  if (of_bias) outputs[3] = {result.bias.view(call.Tensor(bias).sizes()), call.DtypeOf(bias)};
  return outputs;
}

Outputs MaskedBackward(const Call& call) {
  const c10::List<bool> wanted = call["grad_input_mask"].toBoolList();
  Require(wanted.size() == 4, "a grad_input_mask without four entries");
  Outputs outputs = GradientsOf(call, FromTopLeft(call), 4, wanted.get(3) ? "attn_bias" : nullptr);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!wanted.get(i)) outputs[i] = {};
  }
  return outputs;
}

Outputs SdpaFlash(const Call& call) { return FlashForward(call, Layout::kBnsd, 9); }

Outputs SdpaFlashBackward(const Call& call) {
  return GradientsOf(call, Flash(call, Layout::kBnsd), 3);
}

Outputs SdpaEfficient(const Call& call) { return EfficientForward(call, FromTopLeft(call), 4); }

Outputs FlashAttention(const Call& call) { return FlashForward(call, Layout::kBsnd, 5); }

Outputs FlashAttentionBackward(const Call& call) {
  return GradientsOf(call, Flash(call, Layout::kBsnd), 3);
}

Outputs EfficientAttention(const Call& call) { return EfficientForward(call, Efficient(call), 6); }

Outputs EfficientAttentionBackward(const Call& call) {
  return GradientsOf(call, Efficient(call), 4, call.Flag("bias_requires_grad") ? "bias" : nullptr);
}

Outputs CudnnBackward(const Call& call) {
  return GradientsOf(call, Cudnn(call, call.Tensor("logsumexp")), 3);
}

const Registration kRegistered{{
    {"aten::_scaled_dot_product_flash_attention(Tensor query, Tensor key, Tensor value, float "
     "dropout_p=0., bool is_causal=False, bool return_debug_mask=False, *, float? scale=None) -> "
     "(Tensor output, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt "
     "max_k, Tensor rng_state, Tensor unused, Tensor debug_attn_mask)",
     SdpaFlash, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_flash_attention_backward(Tensor grad_out, Tensor query, Tensor "
     "key, Tensor value, Tensor out, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt "
     "max_q, SymInt max_k, float dropout_p, bool is_causal, Tensor philox_seed, Tensor "
     "philox_offset, *, float? scale=None) -> (Tensor grad_query, Tensor grad_key, Tensor "
     "grad_value)",
     SdpaFlashBackward, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_efficient_attention(Tensor query, Tensor key, Tensor value, "
     "Tensor? attn_bias, bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, *, "
     "float? scale=None) -> (Tensor output, Tensor log_sumexp, Tensor philox_seed, Tensor "
     "philox_offset)",
     SdpaEfficient, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_efficient_attention_backward(Tensor grad_out_, Tensor query, "
     "Tensor key, Tensor value, Tensor attn_bias, Tensor out, Tensor logsumexp, Tensor "
     "philox_seed, Tensor philox_offset, float dropout_p, bool[4] grad_input_mask, bool "
     "is_causal=False, *, float? scale=None) -> (Tensor, Tensor, Tensor, Tensor)",
     MaskedBackward, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_cudnn_attention(Tensor query, Tensor key, Tensor value, Tensor? "
     "attn_bias, bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, bool "
     "return_debug_mask=False, *, float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor "
     "cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor philox_seed, Tensor "
     "philox_offset, Tensor debug_attn_mask)",
     CudnnForward, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_cudnn_attention_backward(Tensor grad_out, Tensor query, Tensor "
     "key, Tensor value, Tensor out, Tensor logsumexp, Tensor philox_seed, Tensor philox_offset, "
     "Tensor attn_bias, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, float "
     "dropout_p, bool is_causal, *, float? scale=None) -> (Tensor, Tensor, Tensor)",
     CudnnBackward, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_fused_attention_overrideable(Tensor query, Tensor key, Tensor "
     "value, Tensor? attn_bias=None, float dropout_p=0., bool is_causal=False, bool "
     "return_debug_mask=False, *, float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor "
     "cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor philox_seed, Tensor "
     "philox_offset, Tensor debug_attn_mask)",
     OverrideableForward, Arithmetic::kFusedProducts},
    {"aten::_scaled_dot_product_fused_attention_overrideable_backward(Tensor grad_out, Tensor "
     "query, Tensor key, Tensor value, Tensor attn_bias, bool[4] grad_input_mask, Tensor out, "
     "Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, float "
     "dropout_p, bool is_causal, Tensor philox_seed, Tensor philox_offset, *, float? scale=None) "
     "-> (Tensor grad_query, Tensor grad_key, Tensor grad_value, Tensor grad_attn_bias)",
     MaskedBackward, Arithmetic::kFusedProducts},
    {"aten::_flash_attention_forward(Tensor query, Tensor key, Tensor value, Tensor? cum_seq_q, "
     "Tensor? cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool is_causal, bool "
     "return_debug_mask, *, float? scale=None, SymInt? window_size_left=None, SymInt? "
     "window_size_right=None, Tensor? seqused_k=None, Tensor? alibi_slopes=None, Tensor? "
     "block_table=None, int? num_splits=None) -> (Tensor output, Tensor softmax_logsumexp, Tensor "
     "rng_state, Tensor unused, Tensor debug_attn_mask)",
     FlashAttention, Arithmetic::kFusedProducts},
    {"aten::_flash_attention_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value, "
     "Tensor out, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt "
     "max_k, float dropout_p, bool is_causal, Tensor rng_state, Tensor unused, *, float? "
     "scale=None, SymInt? window_size_left=None, SymInt? window_size_right=None) -> (Tensor, "
     "Tensor, Tensor)",
     FlashAttentionBackward, Arithmetic::kFusedProducts},
    {"aten::_efficient_attention_forward(Tensor query, Tensor key, Tensor value, Tensor? bias, "
     "Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, SymInt? max_seqlen_q, SymInt? max_seqlen_k, "
     "float dropout_p, int custom_mask_type, bool compute_log_sumexp=False, *, float? scale=None, "
     "Tensor? seqlen_k=None, int? window_size=None) -> (Tensor output, Tensor logsumexp, Tensor "
     "philox_seed, Tensor philox_offset, SymInt max_seqlen_batch_q, SymInt max_seqlen_batch_k)",
     EfficientAttention, Arithmetic::kFusedProducts},
    {"aten::_efficient_attention_backward(Tensor grad_out_, Tensor query, Tensor key, Tensor "
     "value, Tensor? bias, Tensor out, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, SymInt "
     "max_seqlen_q, SymInt max_seqlen_k, Tensor logsumexp, float dropout_p, Tensor philox_seed, "
     "Tensor philox_offset, int custom_mask_type, bool bias_requires_grad, *, float? scale=None, "
     "int? num_splits_key=None, int? window_size=None, bool shared_storage_dqdkdv=False) -> "
     "(Tensor, Tensor, Tensor, Tensor)",
     EfficientAttentionBackward, Arithmetic::kFusedProducts},
    {"aten::_cudnn_attention_forward(Tensor query, Tensor key, Tensor value, Tensor? attn_bias, "
     "Tensor? cum_seq_q, Tensor? cum_seq_k, SymInt max_q, SymInt max_k, bool compute_log_sumexp, "
     "float dropout_p=0., bool is_causal=False, bool return_debug_mask=False, *, float? "
     "scale=None, Tensor? seqused_k=None, Tensor? block_table=None) -> (Tensor output, Tensor "
     "logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor "
     "philox_seed, Tensor philox_offset, Tensor debug_attn_mask)",
     CudnnForward, Arithmetic::kFusedProducts},
    {"aten::_cudnn_attention_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value, "
     "Tensor out, Tensor logsumexp, Tensor philox_seed, Tensor philox_offset, Tensor attn_bias, "
     "Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, float dropout_p, bool "
     "is_causal, *, float? scale=None) -> (Tensor, Tensor, Tensor)",
     CudnnBackward, Arithmetic::kFusedProducts},
}};

}  // namespace
}  // namespace opjudge::bench::attention
