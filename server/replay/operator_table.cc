#include "server/replay/operator_table.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace opjudge {
namespace {

using enum Kind;
using enum Ambiguity;

// List only what computes on tensors. An operator that touches files, prints, or reaches outside
// its tensors' elements (`from_file`, `_print`, `set_`) must stay out.
constexpr auto kRules = std::to_array<Rule>({
    {.kind = kExact,
     .reason = "moves values without changing them",
     .names = "_chunk_cat _conj_copy _conj_physical _local_scalar_dense _neg_view_copy "
              "_pack_padded_sequence _reshape_copy _stack _unsafe_index _unsafe_masked_index "
              "_unsafe_view _upsample_nearest_exact1d _upsample_nearest_exact2d "
              "_upsample_nearest_exact3d alias_copy block_diag cat channel_shuffle clone complex "
              "conj_physical constant_pad_nd detach_copy diag_embed diagonal_backward "
              "diagonal_copy diagonal_scatter embedding expand_copy flip gather im2col index "
              "index_select item lift_fresh_copy lu_unpack masked_scatter masked_scatter_backward "
              "masked_select narrow_copy native_channel_shuffle permute_copy pixel_shuffle "
              "pixel_unshuffle reflection_pad1d reflection_pad2d reflection_pad3d repeat "
              "repeat_interleave replication_pad1d replication_pad2d replication_pad3d roll rot90 "
              "select_backward select_copy select_scatter slice_backward slice_copy slice_scatter "
              "split_copy split_with_sizes_copy squeeze_copy stack t_copy take transpose_copy "
              "tril triu unbind_copy unfold_copy unsafe_split unsafe_split_with_sizes "
              "unsqueeze_copy upsample_nearest1d upsample_nearest2d upsample_nearest3d "
              "view_as_complex_copy view_as_real_copy view_copy"},
    {.kind = kExact,
     .reason = "moves values in a storage, which the server rebuilds from the argument's elements",
     .names = "as_strided_copy as_strided_scatter"},
    {.kind = kExact,
     .reason = "is a composite of operators that move or compare values",
     .names = "argwhere clip column_stack concat concatenate diag dstack fliplr flipud hstack "
              "isclose pad take_along_dim tile vstack"},
    {.kind = kExact,
     .reason = "writes constants",
     .names = "_new_zeros_with_same_feature_meta eye fill full full_like index_fill masked_fill "
              "new_full new_ones new_zeros one_hot ones ones_like scalar_tensor tril_indices "
              "triu_indices zero zeros zeros_like"},
    {.kind = kExact,
     .reason = "compares or selects, with scalars rounded to the dtype of the tensor",
     .names = "_aminmax _is_all_true _is_any_true _unique _unique2 all allclose amax amin aminmax "
              "any bucketize ceil clamp clamp_max clamp_min copysign count_nonzero eq equal floor "
              "fmax fmin frac frexp ge gt hardshrink hardshrink_backward hardtanh "
              "hardtanh_backward heaviside isfinite isin isinf isnan isneginf isposinf le "
              "logical_and logical_not logical_or logical_xor lt maximum minimum nan_to_num ne "
              "neg nextafter nonzero nonzero_static relu relu6 searchsorted sign signbit "
              "softshrink_backward threshold threshold_backward trunc unique_consecutive "
              "unique_dim unique_dim_consecutive where"},
    {.kind = kExact,
     .reason = "works on integers",
     .names = "__ilshift__ __irshift__ __lshift__ __rshift__ _convert_indices_from_coo_to_csr "
              "_convert_indices_from_csr_to_coo _int_mm bitwise_and bitwise_left_shift "
              "bitwise_not bitwise_or bitwise_right_shift bitwise_xor gcd hash_tensor lcm"},
    {.kind = kExact,
     .ambiguity = kTiesAlongDim,
     .reason = "selects along a dimension, where any of several equal values will do",
     .names = "argmax argmin argsort cummax cummin kthvalue max median min mode nanmedian sort "
              "topk"},
    {.kind = kExact,
     .ambiguity = kTiesInWindow,
     .reason = "selects in a window, where any of several equal values will do",
     .names = "adaptive_max_pool2d adaptive_max_pool3d fractional_max_pool2d "
              "fractional_max_pool3d max_pool1d max_pool2d max_pool2d_with_indices max_pool3d "
              "max_pool3d_with_indices"},
    {.kind = kScatter,
     .traits = kAtomics,
     .ambiguity = kDuplicateIndices,
     .reason = "writes at indices, where any of several writes may land last",
     .names = "_index_put_impl _unsafe_index_put index_copy index_put max_unpool2d max_unpool3d "
              "put scatter"},
    {.kind = kRounded, .ambiguity = kCastOutOfRange, .reason = "casts", .names = "_to_copy copy"},
    {.kind = kArithmetic,
     .reason = "is one IEEE operation",
     .names = "abs add mul round rsub sgn sub"},
    {.kind = kPointwise,
     .reason = "is a few IEEE operations on each element",
     .names = "_add_relu _amp_foreach_non_finite_check_and_unscale _amp_update_scale "
              "_masked_scale _prelu_kernel _prelu_kernel_backward addcdiv addcmul "
              "binary_cross_entropy_backward deg2rad div "
              "fake_quantize_per_channel_affine_cachemask "
              "fake_quantize_per_tensor_affine_cachemask floor_divide fmod hardsigmoid "
              "hardsigmoid_backward hardswish hardswish_backward huber_loss_backward ldexp "
              "leaky_relu leaky_relu_backward lerp logit_backward mse_loss_backward "
              "native_dropout_backward nll_loss2d_backward nll_loss_backward prelu rad2deg "
              "remainder rrelu_with_noise_backward sigmoid_backward smooth_l1_loss_backward "
              "softshrink square tanh_backward"},
    {.kind = kMath,
     .reason = "applies a math function to each element",
     .names = "_fused_adagrad _fused_adam _fused_adamw _fused_sgd acos acosh angle asin asinh "
              "atan atan2 atanh celu cos cosh digamma elu elu_backward erf erfc erfinv exp exp2 "
              "expm1 glu glu_backward hypot i0 igamma igammac lgamma log log10 log1p log2 "
              "logaddexp logaddexp2 logit mvlgamma polar polygamma pow reciprocal rsqrt sigmoid "
              "silu sin sinc sinh soft_margin_loss_backward special_airy_ai special_bessel_j0 "
              "special_bessel_j1 special_bessel_y0 special_bessel_y1 "
              "special_chebyshev_polynomial_t special_chebyshev_polynomial_u "
              "special_chebyshev_polynomial_v special_chebyshev_polynomial_w special_entr "
              "special_erfcx special_hermite_polynomial_h special_hermite_polynomial_he "
              "special_i0e special_i1 special_i1e special_laguerre_polynomial_l "
              "special_legendre_polynomial_p special_log_ndtr special_modified_bessel_i0 "
              "special_modified_bessel_i1 special_modified_bessel_k0 special_modified_bessel_k1 "
              "special_ndtri special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 "
              "special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u "
              "special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w "
              "special_spherical_bessel_j0 special_xlog1py special_zeta sqrt tan tanh xlogy"},
    {.kind = kMath,
     .traits = kCancelsInside,
     .reason = "adds 1 to a function that may be near -1 or 0",
     .names = "gelu gelu_backward log_sigmoid log_sigmoid_backward mish mish_backward "
              "silu_backward softplus softplus_backward"},
    {.kind = kMath,
     .traits = kCancelsInside,
     .specified_results = 1,
     .reason = "also returns a buffer that only some devices fill",
     .names = "log_sigmoid_forward"},
    {.kind = kAccumulating,
     .reason = "sums or multiplies many terms",
     .names = "_adaptive_avg_pool2d _adaptive_avg_pool3d _cdist_backward _cdist_forward "
              "_embedding_bag_per_sample_weights_backward _fft_c2c _fft_c2r _fft_r2c "
              "_histogramdd_bin_edges _histogramdd_from_bin_cts _histogramdd_from_bin_tensors "
              "_log_softmax_backward_data _masked_softmax _masked_softmax_backward "
              "_pdist_backward _pdist_forward _safe_softmax _segment_reduce_backward _softmax "
              "_softmax_backward_data adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
              "avg_pool1d avg_pool2d avg_pool2d_backward avg_pool3d binary_cross_entropy "
              "binary_cross_entropy_with_logits bincount col2im cross_entropy_loss cumprod "
              "dist dot embedding_renorm histc histogram huber_loss "
              "l1_loss linalg__powsum linalg_cross mse_loss "
              "multi_margin_loss multi_margin_loss_backward multilabel_margin_loss_backward "
              "multilabel_margin_loss_forward nll_loss nll_loss2d_forward nll_loss_forward "
              "powsum prod renorm segment_reduce smooth_l1_loss soft_margin_loss softmax std "
              "std_mean trace var var_mean vdot"},
    {.kind = kAccumulating,
     .traits = kSeparateSums,
     .reason = "sums terms that belong to one element each",
     .names = "addr cumsum embedding_dense_backward linalg_vector_norm mean nansum norm sum"},
    {.kind = kAccumulating,
     .traits = kCancelsInside | kSeparateSums,
     .reason = "subtracts the largest term and adds it back",
     .names = "_log_softmax _logcumsumexp log_softmax logcumsumexp logsumexp"},
    {.kind = kAccumulating,
     .reason = "computes positions, whose error is that of the largest",
     .names = "_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_lanczos2d_aa "
              "affine_grid_generator arange bartlett_window blackman_window fft_fftfreq "
              "fft_rfftfreq grid_sampler_2d grid_sampler_3d hamming_window hann_window "
              "kaiser_window linspace logspace range upsample_bicubic2d upsample_bilinear2d "
              "upsample_linear1d upsample_trilinear3d"},
    {.kind = kAccumulating,
     .traits = kNormalizes,
     .reason = "normalizes by statistics of its input",
     .names = "_batch_norm_no_update _fused_rms_norm _native_batch_norm_legit "
              "_native_batch_norm_legit_functional _native_batch_norm_legit_no_training "
              "_weight_norm_interface _weight_norm_interface_backward batch_norm "
              "batch_norm_backward batch_norm_update_stats group_norm instance_norm layer_norm "
              "native_batch_norm native_batch_norm_backward native_group_norm "
              "native_group_norm_backward native_layer_norm native_layer_norm_backward rms_norm"},
    {.kind = kAccumulating,
     .traits = kNormalizes,
     .specified_results = 3,
     .reason = "also returns a workspace",
     .names = "_batch_norm_with_update"},
    {.kind = kAccumulating,
     .traits = kProduct | kSeparateSums,
     .reason = "is a matrix product",
     .names = "_euclidean_dist _grouped_mm _scaled_mm _trilinear _weight_int8pack_mm bmm matmul "
              "mm mv"},
    {.kind = kAccumulating,
     .traits = kProduct | kLateBias | kSeparateSums,
     .reason = "is a matrix product and a sum, which may be two kernels",
     .names = "_addmm_activation addbmm addmm addmv baddbmm linear"},
    {.kind = kAccumulating,
     .traits = kConvolution | kLateBias,
     .reason = "is a convolution and a sum, which may be two kernels",
     .names = "_convolution _slow_conv2d_forward conv1d conv2d conv3d conv_tbc conv_transpose1d "
              "conv_transpose2d conv_transpose3d convolution slow_conv3d_forward "
              "slow_conv_dilated2d slow_conv_dilated3d slow_conv_transpose2d "
              "slow_conv_transpose3d"},
    {.kind = kAccumulating,
     .traits = kConvolution | kRoundsAlongTheWay,
     .reason = "may round each tap, or each sample of the batch, before adding them",
     .names = "_slow_conv2d_backward convolution_backward"},
    {.kind = kAccumulating,
     .traits = kProduct | kRoundsAlongTheWay,
     .reason = "rounds between its products",
     .names = "_native_multi_head_attention _scaled_dot_product_flash_attention_for_cpu "
              "_scaled_dot_product_flash_attention_for_cpu_backward _transform_bias_rescale_qkv "
              "_transformer_encoder_layer_fwd scaled_dot_product_attention"},
    {.kind = kAccumulating,
     .traits = kProduct | kSeparateSums,
     .reason = "is a composite around one matrix product",
     .names = "inner linalg_matmul outer tensordot"},
    {.kind = kAccumulating,
     .traits = kProduct | kRoundsAlongTheWay,
     .reason = "is a composite that rounds after each of its parts",
     .names = "bilinear cosine_similarity einsum gru_cell kl_div linalg_multi_dot lstm_cell "
              "rnn_relu_cell rnn_tanh_cell"},
    {.kind = kAccumulating,
     .traits = kProduct | kRoundsAlongTheWay,
     .specified_results = 3,
     .reason = "rounds its state at every step, and also returns a workspace",
     .names = "mkldnn_rnn_layer"},
    {.kind = kAccumulating,
     .traits = kProduct | kRoundsAlongTheWay,
     .reason = "rounds its state at every step, and reads a workspace that the server rebuilds",
     .names = "mkldnn_rnn_layer_backward"},
    {.kind = kAccumulating,
     .traits = kAtomics,
     .reason = "adds into its output from many threads",
     .names = "_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward "
              "_embedding_bag_backward _embedding_bag_dense_backward "
              "_unsafe_masked_index_put_accumulate _upsample_bicubic2d_aa_backward "
              "_upsample_bilinear2d_aa_backward _upsample_lanczos2d_aa_backward "
              "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
              "_upsample_nearest_exact3d_backward adaptive_avg_pool3d_backward "
              "adaptive_max_pool2d_backward adaptive_max_pool3d_backward avg_pool3d_backward "
              "fractional_max_pool2d_backward fractional_max_pool3d_backward "
              "grid_sampler_2d_backward grid_sampler_3d_backward index_add index_reduce "
              "max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
              "reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
              "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward "
              "scatter_add scatter_reduce unfold_backward upsample_bicubic2d_backward "
              "upsample_bilinear2d_backward upsample_linear1d_backward "
              "upsample_nearest1d_backward upsample_nearest2d_backward "
              "upsample_nearest3d_backward upsample_trilinear3d_backward"},
    {.kind = kAccumulating,
     .specified_results = 1,
     .reason = "also returns helpers for its own backward kernel",
     .names = "_ctc_loss _embedding_bag _embedding_bag_forward_only _linalg_det _linalg_solve_ex"},
    {.kind = kAccumulating,
     .specified_results = 2,
     .reason = "also returns the factors that it used",
     .names = "_linalg_slogdet"},
    {.kind = kAccumulating,
     .reason = "has one answer, whose sensitivity jitter measures",
     .names = "_cholesky_solve_helper _ctc_loss_backward cholesky_inverse cholesky_solve "
              "linalg_cholesky_ex linalg_householder_product linalg_inv_ex linalg_ldl_solve "
              "linalg_lu_solve linalg_matrix_exp linalg_matrix_sqrth linalg_pinv linalg_polar "
              "linalg_solve_triangular ormqr triangular_solve"},
    {.kind = kAccumulating,
     .ambiguity = kFactors,
     .reason = "is free in the signs, order or pivots of its factors",
     .names = "_linalg_eigh _linalg_eigvals _linalg_svd geqrf linalg_eig linalg_eigvals "
              "linalg_ldl_factor_ex linalg_lu linalg_lu_factor_ex linalg_qr"},
    {.kind = kAccumulating,
     .ambiguity = kDeficientRank,
     .reason = "has many solutions if the matrix lacks full rank",
     .names = "linalg_lstsq"},
    {.kind = kRandom,
     .reason = "draws random numbers",
     .names = "_fused_dropout _sample_dirichlet _standard_gamma bernoulli binomial cauchy dropout "
              "exponential geometric log_normal multinomial native_dropout normal "
              "normal_functional poisson rand rand_like randint randint_like randn randn_like "
              "random randperm rrelu_with_noise rrelu_with_noise_functional uniform"},
});

constexpr auto kOmissions = std::to_array<Omission>({
    {"reads files or prints", "_print from_file"},
    {"changes which memory a tensor uses, and computes nothing", "as_strided resize resize_as set"},
    {"leaves its output's values unspecified", "empty empty_like empty_strided new_empty"},
    {"works on sparse tensors, which the wire does not carry",
     "_sparse_addmm _sparse_mm_reduce_impl _to_dense _to_sparse sparse_sampled_addmm"},
    {"is defined in Python, outside the `aten` namespace",
     "torch_nn::_linear_cross_entropy_batch_chunked"},
    {"is a composite, of which capture sees and judges the parts; so are many others",
     "kron linalg_eigh linalg_norm linalg_svd"},
});

}  // namespace

std::span<const Rule> AllRules() { return kRules; }

std::span<const Omission> AllOmissions() { return kOmissions; }

std::vector<std::string_view> NamesOf(const Rule& rule) {
  std::vector<std::string_view> names;
  for (const auto name : std::views::split(rule.names, ' ')) {
    names.emplace_back(name.begin(), name.end());
  }
  return names;
}

std::string_view BaseName(std::string_view op) {
  constexpr std::string_view kNamespace = "aten::";
  constexpr std::string_view kForeach = "_foreach_";
  if (!op.starts_with(kNamespace)) return {};
  op.remove_prefix(kNamespace.size());
  op = op.substr(0, op.find('.'));
  if (op.starts_with(kForeach)) op.remove_prefix(kForeach.size());
  if (op.ends_with('_') && !op.ends_with("__")) op.remove_suffix(1);
  return op;
}

const Rule* FindRule(std::string_view op) {
  const std::string_view name = BaseName(op);
  for (const Rule& rule : kRules) {
    if (std::ranges::contains(NamesOf(rule), name)) return &rule;
  }
  return nullptr;
}

}  // namespace opjudge
