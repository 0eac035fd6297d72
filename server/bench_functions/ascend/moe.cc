// Routing in a mixture of experts: T tokens each go to K of E experts. g is the incoming gradient.
#include <ATen/ops/arange.h>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::ascend {
namespace {

// How far apart two probabilities near p may be and still tie in a kernel that ranks them in
// `dtype`: a step of a narrow type, or a few of float32 for the error of exp.
at::Tensor TieWidth(const at::Tensor& p, c10::ScalarType dtype) {
  if (dtype == at::kHalf) return (p * 0x1p-10).clamp_min(0x1p-24);
  return (p * (dtype == at::kBFloat16 ? 0x1p-7 : 0x1p-20)).clamp_min(0x1p-126);
}

// `experts`, with the device's choice in each row where that has distinct experts whose
// probabilities tie with the largest ones.
at::Tensor AcceptTies(const Call& call, const at::Tensor& probabilities, const at::Tensor& largest,
                      const at::Tensor& experts) {
  const at::Tensor claimed = ClaimedLike(call, 1, experts);
  if (!claimed.defined()) return experts;
  const at::Tensor chosen = claimed.clamp(0, probabilities.size(-1) - 1).to(at::kLong);
  const at::Tensor gap = (probabilities.gather(-1, chosen) - largest).abs();
  const at::Tensor tied = chosen.eq(claimed) & gap.le(TieWidth(largest, call.DtypeOf("x")));
  const at::Tensor distinct = std::get<0>(chosen.sort(-1)).diff().ne(0).all(-1, /*keepdim=*/true);
  return claimed.where(tied.all(-1, /*keepdim=*/true) & distinct, experts);
}

// The k largest of softmax(x); their experts, or E for a finished token; and j T + t at [t, j].
Outputs GatingTopKSoftmax(const Call& call) {
  const at::Tensor probabilities = call.Tensor("x").softmax(-1);
  const int64_t k = call.Integer("k");
  if (k < 1 || k > probabilities.size(-1)) throw NotCovered(Mode(call, "k"));
  const auto [sorted, order] = probabilities.sort(/*stable=*/true, -1, /*descending=*/true);
  const at::Tensor largest = sorted.narrow(-1, 0, k);
  at::Tensor experts =
      AcceptTies(call, probabilities, largest, order.narrow(-1, 0, k).to(at::kInt));
  if (call.Has("finished")) {
    experts = experts.masked_fill(call.Tensor("finished").unsqueeze(-1), probabilities.size(-1));
  }
  // How a device numbers the rows of a batch of sequences is unknown.
  Output rows;
  if (experts.dim() == 2) {
    rows.value = at::arange(experts.numel(), experts.options()).view({k, experts.size(0)}).t();
  }
  return {{largest, call.DtypeOf("x")}, {experts, at::kInt}, rows};
}

// The T K copies of the tokens in the order of their experts, and the place of each copy.
Outputs Permute(const Call& call) {
  RejectIfUsed(call, {"padded_mode"});
  const at::Tensor tokens = call.Tensor("tokens");
  const at::Tensor indices = call.Tensor("indices");
  if (indices.dim() > 2 || indices.size(0) != tokens.size(0)) {
    throw NotCovered("indices that are not one row for each token");
  }
  const int64_t k = indices.dim() == 2 ? indices.size(1) : 1;
  const at::Tensor order = indices.flatten().argsort(/*stable=*/true, 0, /*descending=*/false);
  const int64_t limit = IntegerOr(call, "num_out_tokens", 0);
  // A negative limit counts from the end.
  const at::Tensor kept = limit == 0 ? order : order.slice(0, 0, limit);
  return {{tokens.index_select(0, kept.div(k, "floor")), call.DtypeOf("tokens")},
          {order.argsort().to(at::kInt), at::kInt}};
}

at::Tensor Places(const Call& call, int64_t rows) {
  RejectIfUsed(call, {"padded_mode"});
  return IndicesBelow(call.Tensor("sorted_indices"), rows, "sorted_indices").flatten();
}

// The rows of `permuted` back at their tokens, as [T, K, H].
at::Tensor ByToken(const Call& call, const at::Tensor& permuted, int64_t tokens, int64_t k) {
  return permuted.index_select(0, Places(call, permuted.size(0))).unflatten(0, {tokens, k});
}

// The sum of the gradients of each token's copies.
Outputs PermuteGrad(const Call& call) {
  RejectIfUsed(call, {"padded_mode"});
  const at::Tensor g = call.Tensor("grad_permuted_tokens");
  if (g.size(0) < call.Tensor("sorted_indices").numel()) {
    throw NotCovered("the gradient after a cut by num_out_tokens");
  }
  return {{ByToken(call, g, call.Integer("tokens_size_0"), call.Integer("num_topK")).sum(1),
           call.DtypeOf("tokens_dtype")}};
}

// The weights of the copies as [T, K, 1]. Without probs each token has one copy, of weight 1.
at::Tensor Weights(const Call& call, const at::Tensor& like) {
  return call.Has("probs") ? call.Tensor("probs").unsqueeze(2)
                           : like.new_ones({call.Tensor("sorted_indices").numel(), 1, 1});
}

// Σ probs[t, k] y[place of copy k of token t]
Outputs Unpermute(const Call& call) {
  const at::Tensor y = call.Tensor("permuted_tokens");
  const at::Tensor weights = Weights(call, y);
  return {{(weights * ByToken(call, y, weights.size(0), weights.size(1))).sum(1),
           call.DtypeOf("permuted_tokens")}};
}

Outputs UnpermuteWithOpaqueOutput(const Call& call) { return {Unpermute(call).front(), {}}; }

// dy[place of copy k of token t] = probs[t, k] g[t], and dprobs[t, k] = <g[t], y[that place]>.
Outputs UnpermuteGrad(const Call& call) {
  const at::Tensor g = call.Tensor("grad_unpermuted_tokens").unsqueeze(1);
  const at::Tensor weights = Weights(call, g);
  const int64_t rows = call.Integer("permuted_tokens_size_0");
  const at::Tensor places = Places(call, rows);
  const Output dy = {
      g.new_zeros({rows, g.size(2)}).index_add_(0, places, (weights * g).flatten(0, 1)),
      call.DtypeOf("permuted_tokens_dtype")};
  if (!call.Has("probs")) return {dy, {}};
  if (!call.Has("permuted_tokens")) throw NotCovered("probs without permuted_tokens");
  const at::Tensor y =
      ByToken(call, call.Tensor("permuted_tokens"), weights.size(0), weights.size(1));
  return {dy, {(g * y).sum(2), call.DtypeOf("probs")}};
}

const Registration kRegistered{{
    {"npu::npu_moe_gating_top_k_softmax(Tensor x, Tensor? finished=None, int k=1) -> "
     "(Tensor, Tensor, Tensor)",
     GatingTopKSoftmax, Arithmetic::kNormalization},
    {"npu::npu_moe_token_permute(Tensor tokens, Tensor indices, int? num_out_tokens=None, "
     "bool padded_mode=False) -> (Tensor, Tensor)",
     Permute, Arithmetic::kExact},
    {"npu::npu_moe_token_permute_grad_v2(Tensor grad_permuted_tokens, Tensor sorted_indices, "
     "int tokens_size_0, ScalarType tokens_dtype, int num_topK, bool padded_mode=False) -> Tensor",
     PermuteGrad, Arithmetic::kSum},
    {"npu::npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, "
     "Tensor? probs=None, bool padded_mode=False, int[]? restore_shape=None) -> Tensor",
     Unpermute, Arithmetic::kSum},
    {"npu::_npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, "
     "Tensor? probs=None, bool padded_mode=False, int[]? restore_shape=None) -> (Tensor, Tensor)",
     UnpermuteWithOpaqueOutput, Arithmetic::kSum},
    {"npu::npu_moe_token_unpermute_grad_v2(Tensor grad_unpermuted_tokens, Tensor sorted_indices, "
     "int permuted_tokens_size_0, ScalarType permuted_tokens_dtype, Tensor? probs=None, "
     "bool padded_mode=False, int[]? restore_shape=None, Tensor? permuted_tokens=None) -> "
     "(Tensor, Tensor)",
     UnpermuteGrad, Arithmetic::kSum},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
