#include "common/aten/dtype.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <utility>

namespace opjudge {
namespace {

using Pair = std::pair<c10::ScalarType, Dtype>;

constexpr auto kPairs = std::to_array<Pair>({
    {c10::kFloat, opjudge_v1_DTYPE_FLOAT32},
    {c10::kBFloat16, opjudge_v1_DTYPE_BFLOAT16},
    {c10::kHalf, opjudge_v1_DTYPE_FLOAT16},
    {c10::kDouble, opjudge_v1_DTYPE_FLOAT64},
    {c10::kLong, opjudge_v1_DTYPE_INT64},
    {c10::kBool, opjudge_v1_DTYPE_BOOL},
    {c10::kInt, opjudge_v1_DTYPE_INT32},
    {c10::kShort, opjudge_v1_DTYPE_INT16},
    {c10::kChar, opjudge_v1_DTYPE_INT8},
    {c10::kByte, opjudge_v1_DTYPE_UINT8},
    {c10::kUInt16, opjudge_v1_DTYPE_UINT16},
    {c10::kUInt32, opjudge_v1_DTYPE_UINT32},
    {c10::kUInt64, opjudge_v1_DTYPE_UINT64},
    {c10::kComplexHalf, opjudge_v1_DTYPE_COMPLEX32},
    {c10::kComplexFloat, opjudge_v1_DTYPE_COMPLEX64},
    {c10::kComplexDouble, opjudge_v1_DTYPE_COMPLEX128},
    {c10::kFloat8_e4m3fn, opjudge_v1_DTYPE_FLOAT8_E4M3FN},
    {c10::kFloat8_e4m3fnuz, opjudge_v1_DTYPE_FLOAT8_E4M3FNUZ},
    {c10::kFloat8_e5m2, opjudge_v1_DTYPE_FLOAT8_E5M2},
    {c10::kFloat8_e5m2fnuz, opjudge_v1_DTYPE_FLOAT8_E5M2FNUZ},
    {c10::kFloat8_e8m0fnu, opjudge_v1_DTYPE_FLOAT8_E8M0FNU},
});

}  // namespace

std::optional<Dtype> ToDtype(c10::ScalarType type) {
  const auto* found = std::ranges::find(kPairs, type, &Pair::first);
  return found == kPairs.end() ? std::nullopt : std::optional(found->second);
}

std::optional<c10::ScalarType> ToScalarType(int dtype) {
  const auto* found = std::ranges::find(kPairs, dtype, &Pair::second);
  return found == kPairs.end() ? std::nullopt : std::optional(found->first);
}

const DtypeInfo& InfoOf(c10::ScalarType type) {
  const std::optional<Dtype> dtype = ToDtype(type);
  if (!dtype) throw std::invalid_argument(std::string("no support for ") + c10::toString(type));
  return *FindDtype(*dtype);
}

}  // namespace opjudge
