#include "msprobe/online/api_list.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/selection.h"

namespace opjudge::msprobe {
namespace {

// How PyTorch names the operators of the API "@".
constexpr auto kSpellings = std::to_array<std::string_view>(
    {"@", "_@", "native_@", "linalg_@", "@_forward", "@_with_indices", "@_backward", "_@_backward",
     "_@_backward_data", "native_@_backward", "@_with_indices_backward"});

// The operators that do the work of APIs with other names.
struct Kernels {
  std::string_view apis;
  std::string_view globs;
};
constexpr auto kKernels = std::to_array<Kernels>({
    {"linear", "addmm mm bmm"},
    {"matmul rmatmul einsum tensordot", "mm bmm mv dot"},
    {"conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d", "*convolution*"},
    {"batch_norm instance_norm", "*batch_norm*"},
    {"rms_norm", "_fused_rms_norm*"},
    {"normalize norm", "linalg_vector_norm"},
    {"dropout dropout1d dropout2d dropout3d", "*dropout* bernoulli_"},
    {"embedding", "embedding_dense_backward"},
    {"scaled_dot_product_attention", "_scaled_dot_product_*"},
    {"cross_entropy", "_log_softmax* nll_loss*"},
    {"nll_loss", "nll_loss2d*"},
    {"relu relu_", "threshold_backward"},
    {"relu6", "hardtanh*"},
    {"prelu", "_prelu_kernel*"},
    {"logsigmoid", "log_sigmoid*"},
    {"max_pool1d", "max_pool2d*"},
    {"avg_pool1d", "avg_pool2d*"},
    {"adaptive_avg_pool1d", "_adaptive_avg_pool2d*"},
    {"adaptive_max_pool1d", "adaptive_max_pool2d*"},
    {"interpolate", "*upsample_*"},
    {"pad", "constant_pad_nd reflection_pad* replication_pad*"},
    {"grid_sample", "grid_sampler_*"},
    {"unfold", "im2col"},
    {"fold", "col2im"},
    {"square rpow", "pow"},
    {"clip", "clamp"},
    {"concat concatenate", "cat"},
    {"argsort", "sort"},
    {"masked_fill", "masked_fill_"},
    {"to type type_as float half bfloat16 double", "_to_copy"},
    {"getitem", "index"},
    {"setitem", "index_put_ _index_put_impl_"},
    {"radd", "add"},
    {"rmul", "mul"},
    {"truediv true_divide divide", "div"},
    {"floordiv", "floor_divide"},
    {"mod", "remainder"},
    {"iadd", "add_"},
    {"isub", "sub_"},
    {"imul", "mul_"},
    {"idiv itruediv", "div_"},
    {"and", "bitwise_and"},
    {"or", "bitwise_or"},
    {"xor", "bitwise_xor"},
    {"invert", "bitwise_not"},
});

std::vector<std::string_view> Words(std::string_view text) { return absl::StrSplit(text, ' '); }

}  // namespace

ApiList::ApiList(const std::vector<std::string>& apis) {
  for (const std::string& name : apis) {
    Api& api = apis_.emplace_back(Api{.name = name});
    const std::string_view bare = absl::StripSuffix(absl::StripPrefix(name, "__"), "__");
    for (const std::string_view spelling : kSpellings) {
      api.globs.push_back(absl::StrReplaceAll(spelling, {{"@", bare}}));
    }
    for (const Kernels& kernels : kKernels) {
      if (!std::ranges::contains(Words(kernels.apis), bare)) continue;
      for (const std::string_view glob : Words(kernels.globs)) api.globs.emplace_back(glob);
      api.shared = kernels.globs;
    }
  }
}

bool ApiList::Contains(const std::string& op) {
  const auto [answer, is_new] = answers_.try_emplace(op, false);
  if (!is_new) return answer->second;
  const auto matches = [&](const std::string& glob) { return MatchesOperator(glob, op); };
  for (Api& api : apis_) {
    if (std::ranges::any_of(api.globs, matches)) api.met = answer->second = true;
  }
  return answer->second;
}

std::vector<std::string_view> ApiList::Unmet() const {
  std::vector<std::string_view> names;
  for (const Api& api : apis_) {
    if (!api.met) names.emplace_back(api.name);
  }
  return names;
}

std::vector<std::string> ApiList::Shared() const {
  std::vector<std::string> texts;
  for (const Api& api : apis_) {
    if (api.shared.empty()) continue;
    texts.push_back(
        absl::StrCat(api.name, " (", absl::StrReplaceAll(api.shared, {{" ", ", "}}), ")"));
  }
  return texts;
}

}  // namespace opjudge::msprobe
