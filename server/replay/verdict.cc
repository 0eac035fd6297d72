#include "server/replay/verdict.h"

#include <algorithm>
#include <utility>

#include "common/upb.h"

namespace opjudge {
namespace {

class OutputLister {
 public:
  void Add(const opjudge_v1_Value* value, bool is_result) {
    if (value == nullptr) return;
    switch (opjudge_v1_Value_kind_case(value)) {
      case opjudge_v1_Value_kind_list:
        for (const auto* item : Items(opjudge_v1_ValueList_items, opjudge_v1_Value_list(value))) {
          Add(item, is_result);
        }
        return;
      case opjudge_v1_Value_kind_tensor:
        return AddTensor(opjudge_v1_Value_tensor(value), is_result);
      case opjudge_v1_Value_kind_boolean:
        return outputs_.push_back({opjudge_v1_DTYPE_BOOL});
      case opjudge_v1_Value_kind_integer:
        return outputs_.push_back({opjudge_v1_DTYPE_INT64});
      case opjudge_v1_Value_kind_real:
        return outputs_.push_back({opjudge_v1_DTYPE_FLOAT64});
      default:
        return;
    }
  }

  std::vector<OutputReport> Take() { return std::move(outputs_); }

 private:
  void AddTensor(const opjudge_v1_Tensor* tensor, bool is_result) {
    const uint32_t blob = opjudge_v1_Tensor_blob(tensor);
    if (is_result) {
      result_blobs_.push_back(blob);
    } else if (std::ranges::contains(result_blobs_, blob)) {
      return;
    }
    const auto sizes = Items(opjudge_v1_Tensor_sizes, tensor);
    outputs_.push_back(
        {static_cast<Dtype>(opjudge_v1_Tensor_dtype(tensor)), {sizes.begin(), sizes.end()}});
  }

  std::vector<OutputReport> outputs_;
  std::vector<uint32_t> result_blobs_;
};

void EncodeOutput(const OutputReport& output, opjudge_v1_Output* message, upb_Arena* arena) {
  opjudge_v1_Output_set_dtype(message, output.dtype);
  std::ranges::copy(output.shape,
                    opjudge_v1_Output_resize_shape(message, output.shape.size(), arena));
  const size_t count = output.measurements.size();
  std::ranges::transform(output.measurements,
                         opjudge_v1_Output_resize_metrics(message, count, arena),
                         &Measurement::metric);
  std::ranges::transform(output.measurements,
                         opjudge_v1_Output_resize_values(message, count, arena),
                         &Measurement::value);
}

bool IsStrided(const opjudge_v1_Value* value) {
  if (value == nullptr) return false;
  if (const opjudge_v1_ValueList* list = opjudge_v1_Value_list(value)) {
    return std::ranges::any_of(Items(opjudge_v1_ValueList_items, list), IsStrided);
  }
  const opjudge_v1_Tensor* tensor = opjudge_v1_Value_tensor(value);
  if (tensor == nullptr) return false;
  const auto sizes = Items(opjudge_v1_Tensor_sizes, tensor);
  const auto strides = Items(opjudge_v1_Tensor_strides, tensor);
  if (std::ranges::contains(sizes, 0)) return false;
  int64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes[dim]) {
    if (sizes[dim] > 1 && strides[dim] != dense) return true;
  }
  return false;
}

}  // namespace

bool HasStridedInput(const opjudge_v1_Call& call) {
  return std::ranges::any_of(Items(opjudge_v1_Call_arguments, &call), IsStrided,
                             opjudge_v1_Argument_value);
}

std::vector<OutputReport> ListOutputs(const Invocation& call) {
  std::vector<OutputReport> outputs;
  outputs.reserve(call.claims.size());
  for (const Claim& claim : call.claims) {
    outputs.push_back({InfoOf(claim.tensor.scalar_type()).dtype, claim.tensor.sizes().vec()});
  }
  return outputs;
}

std::vector<OutputReport> ListOutputs(const opjudge_v1_Call& call) {
  OutputLister lister;
  for (const auto* result : Items(opjudge_v1_Call_results, &call)) {
    lister.Add(result, /*is_result=*/true);
  }
  for (const auto* argument : Items(opjudge_v1_Call_arguments, &call)) {
    lister.Add(opjudge_v1_Argument_mutated(argument), /*is_result=*/false);
  }
  return lister.Take();
}

Verdict NothingToCompare(const Invocation& call) {
  return {opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_NOTHING_TO_COMPARE,
          "the call has no output to compare", ListOutputs(call)};
}

void Encode(const Verdict& verdict, opjudge_v1_Verdict* message, upb_Arena* arena) {
  opjudge_v1_Verdict_set_status(message, verdict.status);
  opjudge_v1_Verdict_set_cause(message, verdict.cause);
  opjudge_v1_Verdict_set_overflow(message, verdict.overflow);
  opjudge_v1_Verdict_set_strided_input(message, verdict.strided_input);
  if (!verdict.reason.empty()) {
    opjudge_v1_Verdict_set_reason(message, CopyInto(arena, verdict.reason));
  }
  for (const OutputReport& output : verdict.outputs) {
    EncodeOutput(output, opjudge_v1_Verdict_add_outputs(message, arena), arena);
  }
}

}  // namespace opjudge
