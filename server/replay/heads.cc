#include "server/replay/heads.h"

#include <ATen/ops/cat.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cctype>
#include <string_view>
#include <utility>
#include <vector>

namespace opjudge {

enum class Heads::Role : std::uint8_t {
  kShared,
  kHeadCount,
  kQuery,
  kKey,
  kOutput,
  kStatistic,
  kBias,
  // Unlike the bias, it cannot be shared: it would be a sum over the parts.
  kBiasGradient,
  kSink,
};

namespace {

using c10::IValue;

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

bool IsAscendTraining(const Invocation& call) {
  return call.op.schema->name().starts_with("npu::npu_fusion_attention");
}

// Empty for any other operator.
std::string LayoutOf(const Invocation& call) {
  if (IsAscendTraining(call) || call.op.schema->name() == "npu::npu_fused_infer_attention_score") {
    const IValue& named = call.Argument("input_layout");
    std::string layout = named.isString() ? named.toStringRef() : "";
    for (char& letter : layout) letter = std::toupper(static_cast<unsigned char>(letter));
    return layout;
  }
  const std::string_view name = call.op.base_name;
  if (name.starts_with("_scaled_dot_product") || name.starts_with("_cudnn_attention"))
    return "BNSD";
  return name.starts_with("_flash_attention") || name.starts_with("_efficient_attention") ? "BSND"
                                                                                          : "";
}

// Where the packed sequences of Ascend's training attention end.
std::vector<int64_t> SequenceEnds(const Invocation& call) {
  const IValue& ends = call.Argument("actual_seq_qlen");
  if (ends.isIntList()) return ends.toIntVector();
  if (!TensorIn(ends).defined()) return {};
  const at::Tensor values = ends.toTensor().to(at::kCPU, at::kLong).contiguous();
  return {values.const_data_ptr<int64_t>(), values.const_data_ptr<int64_t>() + values.numel()};
}

}  // namespace

Heads::Heads(const Invocation& call)
    : call_(call),
      layout_(LayoutOf(call)),
      backward_(call.op.schema->name().contains("_grad") ||
                call.op.schema->name().ends_with("_backward")) {}

std::optional<Heads> Heads::Of(const Invocation& call) {
  Heads heads(call);
  if (heads.layout_.empty()) return std::nullopt;
  const at::Tensor query = TensorIn(call.Argument("query"));
  const at::Tensor key = TensorIn(call.Argument("key"));
  // The bits of a dropout mask do not start anew with each head.
  if (!query.defined() || !key.defined() || query.dim() < 3 || key.dim() < 3 ||
      query.numel() == 0 || TensorIn(call.Argument("dropout_mask")).defined()) {
    return std::nullopt;
  }
  // In some layouts, one axis holds the heads times their size.
  const int64_t query_extent = query.size(heads.Axis(Role::kQuery, query).value());
  heads.query_heads_ = query_extent;
  for (const char* name : {"head_num", "num_heads"}) {
    if (call.Argument(name).isInt()) heads.query_heads_ = call.Argument(name).toInt();
  }
  if (heads.query_heads_ <= 0 || query_extent % heads.query_heads_ != 0) return std::nullopt;
  const int64_t key_axis = heads.Axis(Role::kKey, key).value();
  const int64_t head_size =
      heads.layout_.ends_with('H') ? query_extent / heads.query_heads_ : query.size(-1);
  heads.key_heads_ = key.size(key_axis) / (key_axis == key.dim() - 1 ? head_size : 1);
  heads.groups_ = heads.key_heads_ == 1 ? heads.query_heads_ : heads.key_heads_;
  if (heads.groups_ < 2) return std::nullopt;

  for (size_t index = 0; index < call.arguments().size(); ++index) {
    if (!heads.Divides(heads.RoleOfArgument(index), call.arguments()[index])) return std::nullopt;
  }
  const std::vector<IValue>& results = call.decoded.results();
  for (size_t index = 0; index < results.size(); ++index) {
    if (!heads.Divides(heads.RoleOfResult(index), results[index])) return std::nullopt;
  }
  return heads;
}

int64_t Heads::CountElements() const {
  return std::max(call_.Argument("query").toTensor().numel(),
                  key_heads_ > 1 ? call_.Argument("key").toTensor().numel() : 0);
}

Heads::Role Heads::RoleOfArgument(size_t index) const {
  const std::string& name = call_.op.schema->arguments()[index].name();
  if (name == "query") return Role::kQuery;
  if (IsOneOf(name, {"key", "value"})) return Role::kKey;
  if (IsOneOf(name, {"out", "attention_in", "grad_out", "grad_out_", "dy"})) return Role::kOutput;
  if (IsOneOf(name, {"logsumexp", "softmax_max", "softmax_sum"})) return Role::kStatistic;
  if (IsOneOf(name, {"bias", "attn_bias", "attn_mask", "atten_mask", "pse"})) return Role::kBias;
  if (IsOneOf(name, {"head_num", "num_heads"})) return Role::kHeadCount;
  if (name == "num_key_value_heads" && key_heads_ > 1) return Role::kHeadCount;
  return name == "sink" ? Role::kSink : Role::kShared;
}

Heads::Role Heads::RoleOfResult(size_t index) const {
  const bool ascend = IsAscendTraining(call_);
  if (!backward_) {
    if (index == 0) return Role::kOutput;
    return index == 1 || (ascend && index == 2) ? Role::kStatistic : Role::kShared;
  }
  if (index < 3) return index == 0 ? Role::kQuery : Role::kKey;
  if (!ascend) return Role::kBiasGradient;
  const bool last = index + 1 == call_.op.schema->returns().size();
  return last && TensorIn(call_.Argument("sink")).defined() ? Role::kSink : Role::kShared;
}

std::optional<int64_t> Heads::Axis(Role role, const at::Tensor& tensor) const {
  const bool folded = layout_.ends_with('H');
  const int64_t by_layout = folded || (layout_ == "BSND" && tensor.dim() == 4) ? 2 : 1;
  switch (role) {
    case Role::kQuery:
      return by_layout;
    case Role::kOutput:
      return layout_ == "BNSD_BSND" ? 2 : by_layout;
    case Role::kKey: {
      if (key_heads_ == 1) return std::nullopt;
      const bool ascend_cache = call_.Argument("input_layout").isString() &&
                                TensorIn(call_.Argument("block_table")).defined();
      if (!ascend_cache) return by_layout;
      return tensor.dim() == 3 ? 2 : 1;
    }
    case Role::kStatistic:
      return tensor.dim() == 2 ? 0 : 1;
    case Role::kBias:
      if (tensor.dim() < 3 || tensor.size(-3) == 1) return std::nullopt;
      return tensor.dim() - 3;
    case Role::kBiasGradient:
      return tensor.dim() - 3;
    case Role::kSink:
      return 0;
    case Role::kShared:
    case Role::kHeadCount:
      break;
  }
  return std::nullopt;
}

bool Heads::Divides(Role role, const IValue& value) const {
  if (role == Role::kHeadCount) return value.isInt() && value.toInt() % groups_ == 0;
  const at::Tensor tensor = TensorIn(value);
  if (!tensor.defined() || tensor.numel() == 0) return true;
  const std::optional<int64_t> axis = Axis(role, tensor);
  return !axis || (*axis >= 0 && *axis < tensor.dim() && tensor.size(*axis) % groups_ == 0);
}

IValue Heads::Cut(Role role, const IValue& value, int64_t part, int64_t parts) const {
  if (role == Role::kHeadCount) return value.toInt() / parts;
  const at::Tensor tensor = TensorIn(value);
  if (!tensor.defined() || tensor.numel() == 0) return value;
  const std::optional<int64_t> axis = Axis(role, tensor);
  if (!axis) return value;
  if (role == Role::kStatistic && layout_ == "TND" && IsAscendTraining(call_) &&
      call_.Argument("softmax_layout").toStringView() != "TND" && tensor.dim() == 3) {
    return CutPackedStatistic(tensor, part, parts);
  }
  const int64_t extent = tensor.size(*axis) / parts;
  return tensor.narrow(*axis, part * extent, extent);
}

// Its shape says [tokens, heads, 8], but its memory holds [heads, tokens, 8] for each sequence.
at::Tensor Heads::CutPackedStatistic(const at::Tensor& statistic, int64_t part,
                                     int64_t parts) const {
  std::vector<int64_t> ends = SequenceEnds(call_);
  ends.push_back(statistic.size(0));
  std::vector<at::Tensor> pieces;
  int64_t start = 0;
  for (const int64_t end : ends) {
    if (end <= start || end > statistic.size(0)) continue;
    pieces.push_back(statistic.slice(0, start, end).reshape({parts, -1})[part]);
    start = end;
  }
  return at::cat(pieces).view({statistic.size(0), -1, statistic.size(2)});
}

DecodedCall Heads::Cut(int64_t part, int64_t parts) const {
  std::vector<IValue> arguments;
  for (const IValue& argument : call_.arguments()) {
    arguments.push_back(Cut(RoleOfArgument(arguments.size()), argument, part, parts));
  }
  std::vector<IValue> results;
  for (const IValue& result : call_.decoded.results()) {
    const Role role = RoleOfResult(results.size());
    results.push_back(role == Role::kKey && key_heads_ == 1 ? IValue()
                                                            : Cut(role, result, part, parts));
  }
  return {call_.decoded, std::move(arguments), std::move(results)};
}

std::optional<DecodedCall> Heads::Rest() const {
  if (!backward_ || key_heads_ > 1) return std::nullopt;
  std::vector<IValue> results;
  for (const IValue& result : call_.decoded.results()) {
    results.push_back(RoleOfResult(results.size()) == Role::kKey ? result : IValue());
  }
  return DecodedCall(call_.decoded, call_.arguments(), std::move(results));
}

std::string Heads::Describe(int64_t part, int64_t parts) const {
  const int64_t count = query_heads_ / parts;
  return count == 1 ? c10::str("query head ", part)
                    : c10::str("query heads ", part * count, " to ", (part + 1) * count - 1);
}

}  // namespace opjudge
