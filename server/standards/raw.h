// From the operands as callers give them to the form that portable code takes.
#pragma once

#include "server/standards/encoding.h"
#include "server/standards/values.h"

namespace opjudge {

inline Encoding EncodingOf(const DtypeInfo& dtype) {
  Encoding::Kind kind = Encoding::kFloat;
  if (dtype.kind == DtypeKind::kBool) kind = Encoding::kBool;
  if (dtype.kind == DtypeKind::kSigned) kind = Encoding::kSigned;
  if (dtype.kind == DtypeKind::kUnsigned) kind = Encoding::kUnsigned;
  if (dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E8M0FNU) kind = Encoding::kPowerOfTwo;
  if (dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E4M3FNUZ ||
      dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E5M2FNUZ) {
    kind = Encoding::kFloatWithOneZero;
  }
  return {kind, Values{.dtype = &dtype}.value_bytes(), dtype.fraction_bits, dtype.min_exponent,
          dtype.max};
}

inline RawValues Raw(const Values& values) {
  return values.present() ? RawValues{values.data, EncodingOf(*values.dtype)} : RawValues{};
}

inline RawComparison Raw(const Comparison& comparison) {
  return {comparison.count(), Raw(comparison.device), Raw(comparison.reference),
          Raw(comparison.baseline), Raw(comparison.spread)};
}

}  // namespace opjudge
