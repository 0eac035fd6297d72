// Operators that only move or convert values.
#include <cmath>
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {
namespace {

Outputs ConfusionTranspose(const Call& call) {
  const at::Tensor x = call.Tensor("self");
  const std::vector<int64_t> perm = call.Integers("perm");
  const std::vector<int64_t> shape = call.Integers("shape");
  return {{call.Flag("transpose_first") ? x.permute(perm).reshape(shape)
                                        : x.reshape(shape).permute(perm),
           call.DtypeOf("self")}};
}

// Undoes the forward call. Autograd passes the shape of its input, and the opposite of its flag.
Outputs ConfusionTransposeBackward(const Call& call) {
  const at::Tensor g = call.Tensor("grad");
  const std::vector<int64_t> perm = call.Integers("perm");
  const std::vector<int64_t> shape = call.Integers("shape");
  const int64_t rank = std::ssize(perm);
  std::vector<int64_t> inverse(rank);
  for (int64_t axis = 0; axis < rank; ++axis) inverse[c10::maybe_wrap_dim(perm[axis], rank)] = axis;
  if (call.Flag("transpose_first")) {
    return {{g.permute(inverse).reshape(shape), call.DtypeOf("grad")}};
  }
  const at::Tensor permuted_input = g.reshape(shape).permute(perm);
  return {{g.reshape(permuted_input.sizes()).permute(inverse), call.DtypeOf("grad")}};
}

at::Tensor Sorted(const Call& call) {
  return std::get<0>(call.Tensor("self").sort(call.Integer("dim"), call.Flag("descending")));
}

Outputs Sort(const Call& call) { return {{Sorted(call), call.DtypeOf("self")}}; }

Outputs SortOut(const Call& call) {
  const at::Tensor sorted = Sorted(call);
  return {{call.Tensor("out").resize_(sorted.sizes()).copy_(sorted), call.DtypeOf("out")}};
}

// Only the layout in the device's memory changes, and tensors arrive by their logical values.
Outputs FormatCast(const Call& call) {
  RejectIfUsed(call, {"customize_dtype", "input_dtype"});
  return {{call.Tensor("self"), call.DtypeOf("self")}};
}

Outputs FormatCastFrom(const Call& call) {
  call.Tensor("self").copy_(call.Tensor("src"));
  return FormatCast(call);
}

// True where the integer type cannot hold x, so that C++ leaves the cast undefined.
at::Tensor OutsideRange(const at::Tensor& x, c10::ScalarType dtype) {
  const bool is_signed = c10::isSignedType(dtype);
  const double end = std::ldexp(1, 8 * static_cast<int>(c10::elementSize(dtype)) - is_signed);
  return ~(x.trunc().ge(is_signed ? -end : 0) & x.lt(end));
}

Outputs DtypeCast(const Call& call) {
  RejectIfUsed(call, {"input_dtype"});
  const at::Tensor x = call.Tensor("self");
  const c10::ScalarType dtype = NumberedDtype(call, "dtype");
  // The judge rounds a float itself, so that it can take either neighbour at a tie.
  if (c10::isFloatingType(dtype)) return {{x.is_floating_point() ? x : x.to(at::kDouble), dtype}};
  const bool may_overflow =
      x.is_floating_point() && c10::isIntegralType(dtype, /*includeBool=*/false);
  return {{x.to(dtype), dtype, may_overflow ? OutsideRange(x, dtype) : at::Tensor()}};
}

const Registration kRegistered{{
    {"npu::npu_confusion_transpose(Tensor self, int[] perm, int[] shape, bool transpose_first) -> "
     "Tensor",
     ConfusionTranspose, Arithmetic::kExact},
    {"npu::npu_confusion_transpose_backward(Tensor grad, int[] perm, SymInt[] shape, "
     "bool transpose_first) -> Tensor",
     ConfusionTransposeBackward, Arithmetic::kExact},
    {"npu::npu_sort_v2(Tensor self, int dim=-1, bool descending=False) -> Tensor", Sort,
     Arithmetic::kExact},
    {"npu::npu_sort_v2.out(Tensor self, int dim=-1, bool descending=False, *, Tensor(a!) out) -> "
     "Tensor(a!)",
     SortOut, Arithmetic::kExact},
    {"npu::npu_format_cast(Tensor self, int acl_format, *, int? customize_dtype=None, "
     "int? input_dtype=None) -> Tensor",
     FormatCast, Arithmetic::kExact},
    {"npu::npu_format_cast.Tensor(Tensor self, Tensor dst, *, int? customize_dtype=None, "
     "int? input_dtype=None) -> Tensor",
     FormatCast, Arithmetic::kExact},
    {"npu::_npu_format_cast(Tensor self, int acl_format, *, int? customize_dtype=None, "
     "int? input_dtype=None) -> Tensor",
     FormatCast, Arithmetic::kExact},
    {"npu::npu_format_cast_.acl_format(Tensor(a!) self, int acl_format, *, "
     "int? customize_dtype=None, int? input_dtype=None) -> Tensor(a!)",
     FormatCast, Arithmetic::kExact},
    {"npu::npu_format_cast_(Tensor(a!) self, Tensor src, *, int? customize_dtype=None, "
     "int? input_dtype=None) -> Tensor(a!)",
     FormatCastFrom, Arithmetic::kExact},
    {"npu::npu_dtype_cast(Tensor self, int dtype, int? input_dtype=None) -> Tensor", DtypeCast,
     Arithmetic::kCast},
    {"npu::_npu_dtype_cast(Tensor self, int dtype, int? input_dtype=None) -> Tensor", DtypeCast,
     Arithmetic::kCast},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
