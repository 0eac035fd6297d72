#include "server/replay/invocation.h"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "common/aten/is_number.h"
#include "common/aten/mutation.h"
#include "upb/message/copy.h"

namespace opjudge {
namespace {

using c10::IValue;

bool TakesDtype(const c10::Argument& argument) {
  const c10::Type* type = argument.real_type().get();
  if (type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0).get();
  return type->kind() == c10::TypeKind::ScalarTypeType;
}

std::optional<size_t> ReturnedAs(const c10::FunctionSchema& schema, const c10::Argument& argument) {
  const c10::AliasInfo* own = argument.alias_info();
  for (size_t index = 0; own != nullptr && index < schema.returns().size(); ++index) {
    const c10::AliasInfo* alias = schema.returns()[index].alias_info();
    if (alias != nullptr && alias->isWrite() && alias->beforeSets() == own->beforeSets()) {
      return index;
    }
  }
  return std::nullopt;
}

const opjudge_v1_Numerics& NumericsOf(const opjudge_v1_Call& call) {
  static const opjudge_v1_Numerics* const kDefaults = opjudge_v1_Numerics_new(upb_Arena_New());
  return opjudge_v1_Call_has_numerics(&call) ? *opjudge_v1_Call_numerics(&call) : *kDefaults;
}

bool HasPlainOperands(const Invocation& call) {
  const std::vector<c10::Argument>& formals = call.op.schema->arguments();
  for (size_t index = 0; index < formals.size(); ++index) {
    const IValue& argument = call.arguments()[index];
    if (argument.isScalar()) {
      if (formals[index].name() != "alpha" || !argument.toScalar().equal(1)) return false;
      continue;
    }
    bool has_tensor = false;
    ForEachTensor(argument, [&](const at::Tensor&) { has_tensor = true; });
    if (!has_tensor) return false;
  }
  return std::ranges::all_of(call.inputs, [](const at::Tensor* input) {
    return input->dim() > 0 && !input->is_complex();
  });
}

Kind KindOf(const Invocation& call) {
  if (const IValue& p = call.Argument("dropout_p"); p.isDouble() && p.toDouble() > 0) {
    return Kind::kRandom;
  }
  if (call.rule.kind == Kind::kArithmetic) {
    return HasPlainOperands(call) ? Kind::kRounded : Kind::kPointwise;
  }
  if (call.rule.kind == Kind::kScatter) {
    const bool reduces = call.FlagIs("accumulate", true) || call.Argument("reduce").isString();
    return reduces ? Kind::kAccumulating : Kind::kExact;
  }
  return call.rule.kind;
}

void AddClaims(const IValue& value, const Claim& place, std::vector<Claim>& claims) {
  const auto add = [&](const IValue& leaf, std::optional<size_t> item) {
    at::Tensor tensor = AsTensor(leaf);
    if (!tensor.defined()) return;
    claims.push_back({std::move(tensor), place.is_result, place.index, item, place.specified});
  };
  if (!value.isList()) return add(value, std::nullopt);
  const auto items = value.toListRef();
  for (size_t item = 0; item < items.size(); ++item) add(items[item], item);
}

// Equal blobs may share their address, so it takes the schema to say that two outputs are one.
bool IsClaimedAsResult(const Invocation& call, size_t argument) {
  const std::optional<size_t> index = call.op.returned_as[argument];
  if (!index) return false;
  const at::Tensor result = call.ClaimedResult(*index);
  const at::Tensor written = TensorIn(call.decoded.mutated()[argument]);
  return result.defined() && written.defined() &&
         result.const_data_ptr() == written.const_data_ptr() &&
         result.scalar_type() == written.scalar_type() && result.sizes() == written.sizes() &&
         result.strides() == written.strides();
}

std::vector<Claim> CollectClaims(const Invocation& call) {
  std::vector<Claim> claims;
  const std::vector<IValue>& results = call.decoded.results();
  for (size_t index = 0; index < results.size(); ++index) {
    AddClaims(results[index],
              {.is_result = true, .index = index, .specified = call.Specifies(index)}, claims);
  }
  const std::vector<IValue>& mutated = call.decoded.mutated();
  for (size_t index = 0; index < mutated.size(); ++index) {
    if (!call.op.mutates[index] || IsClaimedAsResult(call, index)) continue;
    AddClaims(mutated[index], {.is_result = false, .index = index}, claims);
  }
  return claims;
}

}  // namespace

std::unique_ptr<Operator> Operator::Create(const c10::FunctionSchema& schema, const Rule* rule,
                                           Run run) {
  auto op = std::make_unique<Operator>(Operator{.run = std::move(run),
                                                .schema = &schema,
                                                .base_name = BaseName(schema.name()),
                                                .rule = rule});
  for (size_t index = 0; index < schema.arguments().size(); ++index) {
    op->mutates.push_back(IsMutated(schema, index));
    op->takes_dtype.push_back(TakesDtype(schema.arguments()[index]));
    op->returned_as.push_back(ReturnedAs(schema, schema.arguments()[index]));
  }
  return op;
}

Invocation::Invocation(const Operator& bound_to, const opjudge_v1_Call& call,
                       const std::byte* memory)
    : Invocation(bound_to, call, DecodedCall(call, memory, *bound_to.schema)) {}

Invocation::Invocation(const Operator& bound_to, const opjudge_v1_Call& call, DecodedCall values)
    : op(bound_to),
      rule(*op.rule),
      wire(call),
      decoded(std::move(values)),
      numerics(NumericsOf(call)) {
  inputs.reserve(arguments().size());
  for (const IValue& argument : arguments()) {
    ForEachTensor(argument, [&](const at::Tensor& tensor) { inputs.push_back(&tensor); });
  }
  kind = KindOf(*this);
  claims = CollectClaims(*this);
}

const IValue& Invocation::Argument(std::string_view name) const {
  static const IValue kNone;
  const std::vector<c10::Argument>& formals = op.schema->arguments();
  for (size_t index = 0; index < formals.size(); ++index) {
    if (formals[index].name() == name) return arguments()[index];
  }
  return kNone;
}

bool Invocation::FlagIs(std::string_view name, bool value) const {
  const IValue& flag = Argument(name);
  return flag.isBool() && flag.toBool() == value;
}

at::Tensor Invocation::ClaimedResult(size_t index) const {
  return index < decoded.results().size() ? TensorIn(decoded.results()[index]) : at::Tensor();
}

bool Invocation::Specifies(size_t result) const {
  const std::vector<c10::Argument>& returns = op.schema->returns();
  if (result >= rule.specified_results) return false;
  if (returns.size() == 1) return true;
  if (const IValue& mask = Argument("output_mask"); mask.isList()) {
    return result >= mask.toListRef().size() || mask.toListRef()[result].toBool();
  }
  if (result == 0) return true;
  // Each device has its own default driver, and each driver fills other results.
  if (op.base_name == "linalg_lstsq") return !Argument("driver").isNone();
  // Outside training, batch norm's saved statistics are empty on some devices and not on others.
  const bool evaluates = op.base_name.contains("batch_norm") &&
                         (FlagIs("training", false) || op.base_name.ends_with("_no_training") ||
                          op.base_name.ends_with("_no_update"));
  return !evaluates || (result < returns.size() && returns[result].name().starts_with("running_"));
}

at::Tensor AsTensor(const IValue& value) {
  if (value.isTensor()) return value.toTensor();
  return IsNumber(value) ? c10::scalar_to_tensor(value.toScalar()) : at::Tensor();
}

opjudge_v1_Call* CopyOf(const opjudge_v1_Call& call, upb_Arena* arena) {
  upb_Message* copy = upb_Message_DeepClone(reinterpret_cast<const upb_Message*>(&call),
                                            &opjudge__v1__Call_msg_init, arena);
  if (copy == nullptr) throw std::bad_alloc();
  return reinterpret_cast<opjudge_v1_Call*>(copy);
}

}  // namespace opjudge
