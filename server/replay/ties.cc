#include "server/replay/ties.h"

#include <ATen/ops/arange.h>

#include <string_view>

#include "server/replay/replay.h"

namespace opjudge {
namespace {

at::Tensor Sorted(const at::Tensor& tensor, int64_t dim) { return std::get<0>(tensor.sort(dim)); }

at::Tensor InRange(const at::Tensor& indices, int64_t size) {
  return indices.ge(0).logical_and(indices.lt(size));
}

bool HoldsIndices(const Invocation& call, const Claim& claim) {
  if (claim.tensor.scalar_type() != at::kLong) return false;
  if (call.op.base_name.starts_with("arg")) return true;
  return claim.is_result ? claim.index == 1
                         : call.op.schema->arguments()[claim.index].name() == "indices";
}

class Selection {
 public:
  explicit Selection(const Invocation& call) : call_(call), input_(call.arguments()[0].toTensor()) {
    const c10::IValue& dim = call.Argument("dim");
    if (dim.isInt()) dim_ = dim.toInt();
    if (!dim.isInt() || input_.dim() == 0) input_ = input_.flatten();
  }

  // An unsorted `topk` has any order, and `mode` any of the most frequent values.
  bool ValuesAreFree() const { return call_.FlagIs("sorted", false) || IsMode(); }

  Opinion ReviewFreeValues(const at::Tensor& values, const at::Tensor& expected) const {
    if (IsMode()) {
      return Require(Occurrences(values).ge(Occurrences(expected)), values,
                     "is not the most frequent value");
    }
    const auto [sorted, order] = Align(values).sort(dim_);
    const at::Tensor valid = Same(sorted, Sorted(Align(expected), dim_));
    return Require(valid.scatter(dim_, order, valid), values,
                   "in no order matches the values to select");
  }

  // `values` is what the indices must select.
  Opinion ReviewIndices(const at::Tensor& claimed, const at::Tensor& values) const {
    const at::Tensor indices = Align(claimed);
    Opinion opinion = Require(InRange(indices, input_.size(dim_)), claimed, "is out of range");
    if (opinion.ruling != Ruling::kRight) return opinion;
    opinion = Require(Same(Select(claimed), Align(values)), claimed,
                      "is the index of another value than the one to select");
    if (opinion.ruling != Ruling::kRight) return opinion;
    if (call_.op.base_name.starts_with("cum")) {
      const at::Tensor behind = indices.movedim(dim_, -1).le(at::arange(indices.size(dim_)));
      return Require(behind.movedim(-1, dim_), claimed, "lies ahead of its own position");
    }
    const auto [sorted, order] = indices.sort(dim_);
    const at::Tensor before_first = sorted.narrow(dim_, 0, 1).sub(1);
    const at::Tensor fresh = sorted.diff(1, dim_, before_first).ne(0);
    return Require(fresh.scatter(dim_, order, fresh), claimed, "selects an element twice");
  }

  at::Tensor Select(const at::Tensor& indices) const { return input_.gather(dim_, Align(indices)); }

 private:
  bool IsMode() const { return call_.op.base_name == "mode"; }

  at::Tensor Align(const at::Tensor& output) const {
    if (output.dim() > input_.dim()) return output.flatten();
    return output.dim() < input_.dim() ? output.unsqueeze(dim_) : output;
  }

  at::Tensor Occurrences(const at::Tensor& values) const {
    return Same(input_, Align(values)).sum(dim_, /*keepdim=*/true);
  }

  const Invocation& call_;
  at::Tensor input_;
  int64_t dim_ = 0;
};

int64_t SpatialDims(const Invocation& call) { return call.op.base_name.contains("3d") ? 3 : 2; }

// The largest of `values` in each window. The kernel itself knows best where its windows lie.
at::Tensor Pool(const Invocation& call, const at::Tensor& values) {
  const Outcome outcome = ReplayAltered(call, [&](size_t index, const c10::IValue& original) {
    return index == 0 ? c10::IValue(values.contiguous()) : original;
  });
  return outcome.results.front().toTensor();
}

at::Tensor InWindow(const Invocation& call, const at::Tensor& indices) {
  const at::Tensor& input = call.arguments()[0].toTensor();
  const c10::IValue& given = call.Argument("dilation");
  const std::vector<int64_t> dilation =
      given.isNone() ? std::vector<int64_t>{1} : given.toIntVector();
  at::Tensor inside = indices.ge(0);
  at::Tensor rest = indices;
  for (int64_t back = 1; back <= SpatialDims(call); ++back) {
    const int64_t size = input.size(-back);
    const at::Tensor coordinate = rest.remainder(size);
    rest = rest.div(size, "floor");
    const at::Tensor ramp =
        at::arange(size, at::kDouble).expand(input.movedim(-back, -1).sizes()).movedim(-1, -back);
    const at::Tensor offset = coordinate.add(Pool(call, ramp.neg()));
    const int64_t gap = dilation.size() == 1 ? dilation[0] : dilation.at(dilation.size() - back);
    inside = inside.logical_and(offset.ge(0))
                 .logical_and(offset.remainder(gap).eq(0))
                 .logical_and(coordinate.le(Pool(call, ramp)));
  }
  return inside;
}

}  // namespace

at::Tensor FlattenSpace(const Invocation& call, const at::Tensor& tensor) {
  return tensor.flatten(-SpatialDims(call));
}

Opinion ReviewTiesAlongDim(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  // The foreach form of `max` has neither indices nor ties.
  if (!call.arguments()[0].isTensor() || call.FlagIs("stable", true)) return {};
  const Selection selection(call);
  if (HoldsIndices(call, claim)) {
    const at::Tensor values = call.ClaimedResult(0);
    if (!selection.ValuesAreFree()) {
      return selection.ReviewIndices(claim.tensor, selection.Select(expected));
    }
    if (!values.defined()) return {Ruling::kUndecided};
    return selection.ReviewIndices(claim.tensor, values);
  }
  if (!selection.ValuesAreFree()) return {};
  Opinion opinion = selection.ReviewFreeValues(claim.tensor, expected);
  const at::Tensor indices = call.ClaimedResult(1);
  if (opinion.ruling != Ruling::kRight || !indices.defined()) return opinion;
  // Indices that equal the replay's get no review of their own, yet must go with these values.
  opinion = selection.ReviewIndices(indices, claim.tensor);
  if (!opinion.flaw.empty())
    opinion.flaw = "the values do not go with the indices, whose " + opinion.flaw;
  return opinion;
}

Opinion ReviewTiesInWindow(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  if (!HoldsIndices(call, claim)) return {};
  const at::Tensor input = FlattenSpace(call, call.arguments()[0].toTensor());
  const at::Tensor& indices = claim.tensor;
  Opinion opinion = Require(InRange(indices, input.size(-1)), indices, "is out of range");
  if (opinion.ruling != Ruling::kRight) return opinion;
  opinion = Require(Same(input.gather(-1, FlattenSpace(call, indices)),
                         input.gather(-1, FlattenSpace(call, expected))),
                    indices, "is not the index of its window's maximum");
  if (opinion.ruling != Ruling::kRight) return opinion;
  return Require(InWindow(call, indices).logical_or(indices.eq(expected)), indices,
                 "lies outside its window");
}

}  // namespace opjudge
