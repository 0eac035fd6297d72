#include "server/replay/evidence.h"

#include <ATen/ops/adaptive_max_pool2d.h>

#include <algorithm>
#include <utility>

#include "common/aten/pack.h"
#include "common/upb.h"

namespace opjudge {
namespace {

constexpr int64_t kMapRows = 32;
constexpr int64_t kMapColumns = 64;
constexpr double kLargestMappedRatio = 1e30;

void WriteMap(const Claim& claim, const at::Tensor& ratios, opjudge_v1_ErrorMap* map,
              upb_Arena* arena) {
  const at::IntArrayRef shape = claim.tensor.sizes();
  const at::Tensor elements = claim.tensor.is_complex() ? ratios.amax(-1) : ratios;
  const at::Tensor matrix = elements.reshape({1, -1, shape.empty() ? 1 : shape.back()});
  const int64_t columns = std::min(matrix.size(2), kMapColumns);
  const at::Tensor cells =
      std::get<0>(at::adaptive_max_pool2d(matrix, {std::min(matrix.size(1), kMapRows), columns}))
          .clamp_max(kLargestMappedRatio)
          .to(at::kFloat)
          .contiguous();
  std::ranges::copy(shape, opjudge_v1_ErrorMap_resize_shape(map, shape.size(), arena));
  opjudge_v1_ErrorMap_set_columns(map, columns);
  std::copy_n(cells.const_data_ptr<float>(), cells.numel(),
              opjudge_v1_ErrorMap_resize_ratios(map, cells.numel(), arena));
}

// A script that exits with 0 on the very values that failed would mislead. Maps the first that
// stays.
void DropThoseThatHold(std::vector<Expectation>& expectations, opjudge_v1_WorkResponse* response,
                       upb_Arena* arena) {
  std::erase_if(expectations, [&](const Expectation& expectation) {
    const at::Tensor ratios = RatiosOf(expectation);
    if (!ratios.defined()) return false;
    const bool demands_more =
        expectation.arrays.size() > 2 || expectation.demand == opjudge_v1_DEMAND_REPEATS;
    if (!demands_more && !ratios.gt(1).any().item<bool>()) return true;
    if (expectation.demand != opjudge_v1_DEMAND_SORTED &&
        !opjudge_v1_WorkResponse_has_error_map(response)) {
      WriteMap(expectation.claim, ratios,
               opjudge_v1_WorkResponse_mutable_error_map(response, arena), arena);
    }
    return false;
  });
}

class Writer {
 public:
  Writer(const Invocation& call, upb_Arena* arena)
      : call_(call), arena_(arena), evidence_(opjudge_v1_Evidence_new(arena)) {}

  void AddCall(opjudge_v1_Call* wire) {
    for (const at::Tensor* input : call_.inputs) {
      // It is a part of `wire`.
      auto* layout = const_cast<opjudge_v1_Tensor*>(call_.decoded.LayoutOf(*input));
      if (layout != nullptr) opjudge_v1_Tensor_set_blob(layout, AddArray(WithoutRepeats(*input)));
    }
    size_t count = 0;
    opjudge_v1_Argument** arguments = opjudge_v1_Call_mutable_arguments(wire, &count);
    std::for_each_n(arguments, count, opjudge_v1_Argument_clear_mutated);
    opjudge_v1_Call_clear_results(wire);
    opjudge_v1_Call_clear_blobs(wire);
    if (opjudge_v1_Call_has_self_check(wire)) {
      opjudge_v1_SelfCheck_clear_reruns(opjudge_v1_Call_mutable_self_check(wire, arena_));
    }
    opjudge_v1_Evidence_set_call(evidence_, wire);
    for (const c10::Argument& formal : call_.op.schema->arguments()) {
      opjudge_v1_Evidence_add_argument_names(evidence_, CopyInto(arena_, formal.name()), arena_);
    }
  }

  void Add(const Expectation& expectation) {
    const Claim& claim = expectation.claim;
    opjudge_v1_Expectation* message = opjudge_v1_Evidence_add_expectations(evidence_, arena_);
    opjudge_v1_Expectation_set_demand(message, expectation.demand);
    opjudge_v1_Expectation_set_limit(message, expectation.limit);
    if (claim.is_result) {
      opjudge_v1_Expectation_set_result(message, claim.index);
    } else {
      opjudge_v1_Expectation_set_argument(
          message, CopyInto(arena_, call_.op.schema->arguments()[claim.index].name()));
    }
    if (claim.item) opjudge_v1_Expectation_set_item(message, *claim.item);
    if (expectation.demand == opjudge_v1_DEMAND_FORM) {
      Describe(expectation.dtype, expectation.shape,
               opjudge_v1_Expectation_mutable_form(message, arena_));
    }
    for (const at::Tensor& array : expectation.arrays) {
      opjudge_v1_Expectation_add_arrays(message, AddArray(array), arena_);
    }
  }

  opjudge_v1_Evidence* evidence() const { return evidence_; }
  uint64_t bytes() const { return bytes_; }
  std::vector<at::Tensor> TakeArrays() { return std::move(arrays_); }

 private:
  void Describe(std::optional<c10::ScalarType> type, at::IntArrayRef shape,
                opjudge_v1_Array* message) const {
    if (type) opjudge_v1_Array_set_dtype(message, InfoOf(*type).dtype);
    std::ranges::copy(shape, opjudge_v1_Array_resize_shape(message, shape.size(), arena_));
  }

  uint32_t AddArray(const at::Tensor& values) {
    Describe(values.scalar_type(), values.sizes(),
             opjudge_v1_Evidence_add_arrays(evidence_, arena_));
    bytes_ += values.nbytes();
    arrays_.push_back(values);
    return arrays_.size() - 1;
  }

  const Invocation& call_;
  upb_Arena* const arena_;
  opjudge_v1_Evidence* const evidence_;
  std::vector<at::Tensor> arrays_;
  uint64_t bytes_ = 0;
};

}  // namespace

std::vector<at::Tensor> WriteEvidence(const Invocation& call, opjudge_v1_Call* wire,
                                      Verdict verdict, uint64_t max_bytes,
                                      opjudge_v1_WorkResponse* response, upb_Arena* arena) {
  std::vector<Expectation>& expectations = verdict.expectations;
  DropThoseThatHold(expectations, response, arena);
  if (expectations.empty() && call.kind != Kind::kRandom) {
    for (const Claim& claim : call.claims) {
      if (claim.specified) expectations.push_back(ExpectChange(claim));
    }
  }
  if (expectations.empty()) return {};
  Writer writer(call, arena);
  writer.AddCall(wire);
  for (const Expectation& expectation : expectations) writer.Add(expectation);
  if (writer.bytes() > max_bytes) return {};
  opjudge_v1_WorkResponse_set_evidence(response, writer.evidence());
  return writer.TakeArrays();
}

}  // namespace opjudge
