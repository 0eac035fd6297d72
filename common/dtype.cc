#include "common/dtype.h"

#include <algorithm>
#include <array>
#include <cfloat>

namespace opjudge {
namespace {

using enum DtypeKind;

// In the order of the wire's enum.
constexpr auto kDtypes = std::to_array<DtypeInfo>({
    {opjudge_v1_DTYPE_BOOL, "bool", kBool, 1},
    {opjudge_v1_DTYPE_INT8, "int8", kSigned, 1},
    {opjudge_v1_DTYPE_INT16, "int16", kSigned, 2},
    {opjudge_v1_DTYPE_INT32, "int32", kSigned, 4},
    {opjudge_v1_DTYPE_INT64, "int64", kSigned, 8},
    {opjudge_v1_DTYPE_UINT8, "uint8", kUnsigned, 1},
    {opjudge_v1_DTYPE_UINT16, "uint16", kUnsigned, 2},
    {opjudge_v1_DTYPE_UINT32, "uint32", kUnsigned, 4},
    {opjudge_v1_DTYPE_UINT64, "uint64", kUnsigned, 8},
    {opjudge_v1_DTYPE_FLOAT16, "float16", kFloat, 2, 10, -14, 65504},
    {opjudge_v1_DTYPE_BFLOAT16, "bfloat16", kFloat, 2, 7, -126, 0x1.FEp127},
    {opjudge_v1_DTYPE_FLOAT32, "float32", kFloat, 4, 23, -126, FLT_MAX},
    {opjudge_v1_DTYPE_FLOAT64, "float64", kFloat, 8, 52, -1022, DBL_MAX},
    {opjudge_v1_DTYPE_COMPLEX32, "complex32", kComplex, 4, 10, -14, 65504},
    {opjudge_v1_DTYPE_COMPLEX64, "complex64", kComplex, 8, 23, -126, FLT_MAX},
    {opjudge_v1_DTYPE_COMPLEX128, "complex128", kComplex, 16, 52, -1022, DBL_MAX},
    {opjudge_v1_DTYPE_FLOAT8_E4M3FN, "float8_e4m3fn", kFloat, 1, 3, -6, 448},
    {opjudge_v1_DTYPE_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", kFloat, 1, 3, -7, 240},
    {opjudge_v1_DTYPE_FLOAT8_E5M2, "float8_e5m2", kFloat, 1, 2, -14, 57344},
    {opjudge_v1_DTYPE_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", kFloat, 1, 2, -15, 57344},
    {opjudge_v1_DTYPE_FLOAT8_E8M0FNU, "float8_e8m0fnu", kFloat, 1, 0, -127, 0x1p127},
});
static_assert(kDtypes.back().dtype == kDtypes.size());

}  // namespace

const DtypeInfo* FindDtype(int dtype) {
  return dtype >= 1 && dtype <= std::ssize(kDtypes) ? &kDtypes[dtype - 1] : nullptr;
}

const DtypeInfo* FindDtype(std::string_view name) {
  const auto* found = std::ranges::find(kDtypes, name, &DtypeInfo::name);
  return found == kDtypes.end() ? nullptr : found;
}

}  // namespace opjudge
