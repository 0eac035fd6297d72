#include "server/replay/claims.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <functional>

#include "common/upb.h"

namespace opjudge {
namespace {

using c10::IValue;

std::optional<std::string> CompareCounts(const Invocation& call, const Claim& place,
                                         const IValue& claimed, const IValue& expected) {
  if (claimed.isNone() || expected.isNone()) return std::nullopt;
  const auto length = [](const IValue& value) {
    return value.isList() ? std::ssize(value.toListRef()) : -1;
  };
  const auto describe = [&](const IValue& value) {
    return value.isList() ? c10::str("a list of ", length(value)) : "a single value";
  };
  if (length(claimed) == length(expected)) return std::nullopt;
  return c10::str(Describe(call, place), " is ", describe(claimed), " but should be ",
                  describe(expected));
}

std::optional<std::string> FindCountFault(const Invocation& call, const Outcome& outcome) {
  const std::vector<IValue>& results = call.decoded.results();
  if (!std::ranges::all_of(results, &IValue::isNone)) {
    if (results.size() != outcome.results.size()) {
      return c10::str("the number of results is ", results.size(), " but should be ",
                      outcome.results.size());
    }
    for (size_t index = 0; index < results.size(); ++index) {
      const Claim place{.is_result = true, .index = index};
      if (auto fault = CompareCounts(call, place, results[index], outcome.results[index])) {
        return fault;
      }
    }
  }
  for (size_t index = 0; index < outcome.mutated.size(); ++index) {
    const Claim place{.is_result = false, .index = index};
    const IValue& claimed = call.decoded.mutated()[index];
    if (auto fault = CompareCounts(call, place, claimed, outcome.mutated[index])) return fault;
  }
  return std::nullopt;
}

// An NPU has no float64, and answers a cast to it with float32 and a warning.
bool MayLackDouble(const Invocation& call) {
  const auto results = Items(opjudge_v1_Call_results, &call.wire);
  if (call.op.base_name != "_to_copy" || results.empty()) return false;
  const opjudge_v1_Tensor* result = opjudge_v1_Value_tensor(results.front());
  const std::string_view device = result == nullptr ? "" : View(opjudge_v1_Tensor_device(result));
  return !device.empty() && device != "cuda";
}

bool IsRightDtype(const Invocation& call, const Claim& claim, c10::ScalarType expected,
                  bool is_raised) {
  const c10::ScalarType claimed = claim.tensor.scalar_type();
  if (claimed == expected) return true;
  if (claimed == at::kFloat && expected == at::kDouble && MayLackDouble(call)) return true;
  if (is_raised) return IsInexact(claimed) && InfoOf(claimed).kind == InfoOf(expected).kind;
  return call.rule.has(kNormalizes) && claim.is_result && claim.index > 0 &&
         claimed == at::kFloat && c10::isReducedFloatingType(expected);
}

class Hash {
 public:
  void Add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9E3779B97F4A7C15;
    state_ ^= state_ >> 32;
  }

  void AddType(const IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      Add(static_cast<uint64_t>(tensor.scalar_type()) << 2 | (tensor.dim() == 0 ? 2 : 0) |
          (tensor.unsafeGetTensorImpl()->is_wrapped_number() ? 1 : 0));
    } else if (value.isList() && !value.isIntList()) {
      for (const IValue& item : value.toListRef()) AddType(item);
    } else if (value.isString()) {
      Add(std::hash<std::string_view>()(value.toStringView()));
    } else if (value.isBool()) {
      Add(value.toBool() ? 'T' : 'F');
    } else {
      Add(value.isInt() ? 'i' : value.isDouble() ? 'd' : value.isComplexDouble() ? 'c' : 'n');
    }
  }

  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 1;
};

at::Tensor LayOutLike(const at::Tensor& model, const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  bool alike = tensor.is_cpu() == model.is_cpu() && !tensor.is_conj() && !tensor.is_neg();
  for (int64_t dim = 0; alike && dim < model.dim(); ++dim) {
    alike = model.size(dim) == 1 || model.stride(dim) == tensor.stride(dim);
  }
  return alike ? tensor
               : model.new_empty_strided(model.sizes(), model.strides(), tensor.scalar_type())
                     .copy_(tensor);
}

Values ValuesOf(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {tensor.const_data_ptr(), &InfoOf(tensor.scalar_type())};
}

}  // namespace

at::Tensor FindIn(const Outcome& outcome, const Claim& claim) {
  const std::vector<IValue>& values = claim.is_result ? outcome.results : outcome.mutated;
  if (claim.index >= values.size()) return {};
  const IValue& value = values[claim.index];
  if (!claim.item) return AsTensor(value);
  if (!value.isList() || *claim.item >= value.toListRef().size()) return {};
  return AsTensor(value.toListRef()[*claim.item]);
}

at::Tensor OpaqueIn(const Outcome& outcome, const Claim& claim) {
  const bool listed = claim.is_result && claim.specified && claim.index < outcome.opaque.size();
  return listed ? outcome.opaque[claim.index] : at::Tensor();
}

std::vector<Claim> HideOpaque(const Invocation& call, const Outcome& outcome) {
  std::vector<Claim> claims = call.claims;
  for (Claim& claim : claims) {
    const at::Tensor mask = OpaqueIn(outcome, claim);
    if (mask.defined()) claim.tensor = claim.tensor.masked_fill(mask, 0);
  }
  return claims;
}

std::string Describe(const Invocation& call, const Claim& claim) {
  std::string text = claim.is_result
                         ? c10::str("result ", claim.index)
                         : "argument `" + call.op.schema->arguments()[claim.index].name() + "`";
  return claim.item ? c10::str(text, "[", *claim.item, "]") : text;
}

std::string Where(const Invocation& call, const Claim& claim) {
  return call.claims.size() > 1 ? "in " + Describe(call, claim) + ", " : "";
}

at::Tensor Counterpart(const Outcome& outcome, const Claim& claim) {
  at::Tensor tensor = FindIn(outcome, claim);
  const bool fits = tensor.defined() && tensor.sizes() == claim.tensor.sizes() &&
                    tensor.is_complex() == claim.tensor.is_complex();
  return fits ? tensor : at::Tensor();
}

std::optional<std::string> FindStructuralFault(const Invocation& call,
                                               std::span<const Claim> claims,
                                               const Outcome& outcome, bool is_raised) {
  if (auto fault = FindCountFault(call, outcome)) return fault;
  for (const Claim& claim : claims) {
    const at::Tensor expected = claim.specified ? FindIn(outcome, claim) : at::Tensor();
    if (!expected.defined()) continue;
    if (claim.tensor.sizes() != expected.sizes()) {
      return c10::str(Describe(call, claim), " has shape ", claim.tensor.sizes(),
                      " but should have ", expected.sizes());
    }
    if (!IsRightDtype(call, claim, expected.scalar_type(), is_raised)) {
      const bool any_width = is_raised && IsInexact(expected.scalar_type());
      return c10::str(Describe(call, claim), " has dtype ", InfoOf(claim.tensor.scalar_type()).name,
                      " but should have ", any_width ? "one like " : "",
                      InfoOf(expected.scalar_type()).name);
    }
  }
  return std::nullopt;
}

uint64_t Signature(const Invocation& call) {
  Hash hash;
  hash.Add(opjudge_v1_Numerics_default_dtype(&call.numerics));
  for (size_t index = 0; index < call.arguments().size(); ++index) {
    const IValue& argument = call.arguments()[index];
    hash.AddType(argument);
    hash.Add(call.op.takes_dtype[index] && argument.isInt() ? argument.toInt() : -1);
  }
  for (const Claim& claim : call.claims) {
    hash.Add(claim.index << 1 | (claim.is_result ? 1 : 0));
    hash.Add(claim.item.value_or(0) << 8 | static_cast<uint64_t>(claim.tensor.scalar_type()));
  }
  return hash.value();
}

Operands::Operands(const Claim& claim, const at::Tensor& reference, const at::Tensor& baseline,
                   const at::Tensor& spread)
    : device_(claim.tensor.is_non_overlapping_and_dense() ? claim.tensor
                                                          : claim.tensor.contiguous()),
      reference_(LayOutLike(device_, reference)),
      baseline_(LayOutLike(device_, baseline)),
      spread_(LayOutLike(device_, spread)) {}

Comparison Operands::comparison() const {
  return {
      .sizes = {device_.sizes().data(), device_.sizes().size()},
      .strides = {device_.strides().data(), device_.strides().size()},
      .device = ValuesOf(device_),
      .reference = ValuesOf(reference_),
      .baseline = ValuesOf(baseline_),
      .spread = ValuesOf(spread_),
  };
}

}  // namespace opjudge
