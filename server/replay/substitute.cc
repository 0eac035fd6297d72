#include "server/replay/substitute.h"

#include <ATen/ops/zeros.h>

#include <map>

#include "common/aten/pack.h"
#include "common/substitute.h"
#include "common/upb.h"
#include "server/replay/calibration.h"
#include "server/replay/claims.h"
#include "server/replay/replay.h"
#include "server/replay/rerun_tests.h"
#include "server/replay/tensor_logic.h"

namespace opjudge {
namespace {

// By their blobs' indices, since equal blobs may share their address.
using Outputs = std::map<uint32_t, Claim>;

void AddOutputs(const opjudge_v1_Value* wire, const c10::IValue& value, Claim place, Outputs& out) {
  if (wire == nullptr) return;
  if (const opjudge_v1_Tensor* tensor = opjudge_v1_Value_tensor(wire)) {
    place.tensor = value.toTensor();
    out.emplace(opjudge_v1_Tensor_blob(tensor), place);
  } else if (opjudge_v1_Value_has_list(wire) && !place.item) {
    const auto items = Items(opjudge_v1_ValueList_items, opjudge_v1_Value_list(wire));
    for (size_t item = 0; item < items.size(); ++item) {
      place.item = item;
      AddOutputs(items[item], value.toListRef()[item], place, out);
    }
  }
}

Outputs OutputsOf(const Invocation& call) {
  Outputs outputs;
  const auto results = Items(opjudge_v1_Call_results, &call.wire);
  for (size_t index = 0; index < results.size(); ++index) {
    AddOutputs(results[index], call.decoded.results()[index],
               {.is_result = true, .index = index, .specified = call.Specifies(index)}, outputs);
  }
  for (const opjudge_v1_Argument* argument : Items(opjudge_v1_Call_arguments, &call.wire)) {
    const auto index =
        call.op.schema->argumentIndexWithName(View(opjudge_v1_Argument_name(argument)));
    if (!index) continue;
    AddOutputs(opjudge_v1_Argument_mutated(argument), call.decoded.mutated()[*index],
               {.is_result = false, .index = static_cast<size_t>(*index)}, outputs);
  }
  return outputs;
}

// What is the kernel's own business stays as the device left it.
at::Tensor ValuesFor(const Invocation& call, const Claim& claim, const Outcome& reference) {
  const at::Tensor right = claim.specified ? Counterpart(reference, claim) : at::Tensor();
  if (!right.defined()) return claim.tensor;
  const at::Tensor rounded =
      (call.op.run ? right : WithFillsOf(claim, right)).to(claim.tensor.scalar_type());
  const at::Tensor opaque = OpaqueIn(reference, claim);
  return opaque.defined() ? claim.tensor.where(opaque, rounded) : rounded;
}

}  // namespace

std::vector<at::Tensor> MakeSubstitute(const Invocation& call, const Outcome& reference) {
  const Outputs outputs = OutputsOf(call);
  std::vector<at::Tensor> pieces;
  for (const uint32_t blob : Items(opjudge_v1_Call_substituted_blobs, &call.wire)) {
    const auto output = outputs.find(blob);
    if (output == outputs.end()) return {};
    const at::Tensor packed = WithoutRepeats(output->second.tensor);
    const at::Tensor all = ValuesFor(call, output->second, reference);
    at::Tensor values = all;
    for (int64_t dim = 0; dim < packed.dim(); ++dim)
      values = values.narrow(dim, 0, packed.size(dim));
    // A result that is wrongly expanded has no room for the right values.
    if (values.numel() != all.numel() && !All(Same(values, all))) return {};
    pieces.push_back(at::zeros(static_cast<int64_t>(SubstituteShare(packed.nbytes())), at::kByte));
    if (packed.numel() == 0) continue;
    pieces.back()
        .view(packed.scalar_type())
        .as_strided(packed.sizes(), packed.strides())
        .copy_(values);
  }
  return pieces;
}

std::optional<Outcome> ReplayReference(const Invocation& call) {
  if (call.kind == Kind::kRandom) return std::nullopt;
  std::optional<Outcome> outcome;
  if (call.kind == Kind::kExact) outcome = IfItRuns([&] { return ReplayBaseline(call); });
  if (!outcome) outcome = IfItRuns([&] { return ReplayRaised(call, ReferenceType(call)); });
  return outcome ? outcome : ReplayFinest(call);
}

}  // namespace opjudge
