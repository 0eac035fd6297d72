#include "server/replay/contract.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <string_view>

#include "common/upb.h"
#include "server/replay/claims.h"
#include "server/standards/exact.h"

namespace opjudge {
namespace {

using c10::IValue;

uint32_t StorageOf(const Invocation& call, const at::Tensor& argument) {
  const opjudge_v1_Tensor* layout = call.decoded.LayoutOf(argument);
  return layout == nullptr ? 0 : opjudge_v1_Tensor_storage(layout);
}

bool SharesWrittenStorage(const Invocation& call, const at::Tensor& input) {
  const uint32_t storage = StorageOf(call, input);
  bool shares = false;
  for (size_t index = 0; index < call.arguments().size(); ++index) {
    if (!call.op.mutates[index]) continue;
    ForEachTensor(call.arguments()[index], [&](const at::Tensor& written) {
      shares |= storage != 0 && StorageOf(call, written) == storage;
    });
  }
  return shares;
}

std::optional<Breach> FindChange(const Invocation& call, const IValue& before, const IValue& after,
                                 Claim place) {
  if (before.isList() && after.isList()) {
    const size_t items = std::min(before.toListRef().size(), after.toListRef().size());
    for (size_t item = 0; item < items; ++item) {
      place.item = item;
      auto change = FindChange(call, before.toListRef()[item], after.toListRef()[item], place);
      if (change) return change;
    }
  }
  if (!before.isTensor() || !after.isTensor() || !before.toTensor().defined()) return std::nullopt;
  at::Tensor input = before.toTensor();
  place.tensor = after.toTensor();
  std::string how = "it has another shape or dtype afterwards";
  if (input.sizes() == place.tensor.sizes() && input.dtype() == place.tensor.dtype()) {
    // An expanded dimension holds one value, however vast it is.
    for (int64_t dim = 0; dim < input.dim(); ++dim) {
      if (input.size(dim) < 2 || input.stride(dim) != 0 || place.tensor.stride(dim) != 0) continue;
      input = input.narrow(dim, 0, 1);
      place.tensor = place.tensor.narrow(dim, 0, 1);
    }
    const Assessment same = AssessExact(Operands(place, {}, input).comparison(), false);
    if (same.passed() || SharesWrittenStorage(call, before.toTensor())) return std::nullopt;
    how = same.reason;
  }
  Breach breach{
      c10::str("the call changed ", Describe(call, place), ", which it may only read: ", how)};
  if (!call.explains) return breach;
  place.tensor = after.toTensor();
  const at::Tensor& original = before.toTensor();
  if (original.sizes() == place.tensor.sizes() && original.dtype() == place.tensor.dtype()) {
    breach.expectations.push_back(ExpectExact(place, {}, original, /*flush_to_zero=*/false));
  } else {
    breach.expectations.push_back({.claim = place,
                                   .demand = opjudge_v1_DEMAND_FORM,
                                   .shape = original.sizes().vec(),
                                   .dtype = original.scalar_type()});
  }
  return breach;
}

std::optional<Breach> FindChangedInput(const Invocation& call) {
  for (size_t index = 0; index < call.arguments().size(); ++index) {
    const IValue& after = call.decoded.mutated()[index];
    if (after.isNone() || call.op.mutates[index]) continue;
    // Backward kernels use as scratch what their forward kernels set aside.
    const std::string& name = call.op.schema->arguments()[index].name();
    if (name == "workspace" || name.starts_with("reserve")) continue;
    auto change =
        FindChange(call, call.arguments()[index], after, {.is_result = false, .index = index});
    if (change) return change;
  }
  return std::nullopt;
}

// Null unless the call shows one tensor there afterwards.
const opjudge_v1_Tensor* WrittenArgument(const opjudge_v1_Call& call, std::string_view name) {
  for (const opjudge_v1_Argument* argument : Items(opjudge_v1_Call_arguments, &call)) {
    if (View(opjudge_v1_Argument_name(argument)) != name) continue;
    const opjudge_v1_Value* after = opjudge_v1_Argument_mutated(argument);
    return after == nullptr ? nullptr : opjudge_v1_Value_tensor(after);
  }
  return nullptr;
}

std::optional<Breach> FindMissingAlias(const Invocation& call) {
  const auto results = Items(opjudge_v1_Call_results, &call.wire);
  if (!opjudge_v1_Call_observed(&call.wire) || results.size() != call.op.schema->returns().size()) {
    return std::nullopt;
  }
  for (size_t argument = 0; argument < call.arguments().size(); ++argument) {
    const std::optional<size_t> index = call.op.returned_as[argument];
    if (!index) continue;
    const std::string& name = call.op.schema->arguments()[argument].name();
    const opjudge_v1_Tensor* written = WrittenArgument(call.wire, name);
    const opjudge_v1_Tensor* result = opjudge_v1_Value_tensor(results[*index]);
    if (written != nullptr && result != nullptr &&
        opjudge_v1_Tensor_storage(written) != opjudge_v1_Tensor_storage(result)) {
      return Breach{c10::str("result ", *index, " should be argument `", name,
                             "` itself, but lies in other memory"),
                    {{{.is_result = true, .index = *index}, opjudge_v1_DEMAND_ALIAS}}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Breach> FindContractBreach(const Invocation& call) {
  auto breach = FindChangedInput(call);
  return breach ? breach : FindMissingAlias(call);
}

}  // namespace opjudge
