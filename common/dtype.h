// What is known of each element type.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

using Dtype = opjudge_v1_Dtype;

enum class DtypeKind : std::uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex };

inline constexpr uint32_t kTf32FractionBits = 10;

struct DtypeInfo {
  Dtype dtype;
  std::string_view name;  // PyTorch's
  DtypeKind kind;
  int bytes;
  // Of a float, or of each part of a complex number.
  int fraction_bits = 0;
  int min_exponent = 0;  // of the smallest normal number
  double max = 0;        // the largest finite number

  bool is_inexact() const { return kind == DtypeKind::kFloat || kind == DtypeKind::kComplex; }
};

// Null if `dtype` is not a known value of the wire's enum.
const DtypeInfo* FindDtype(int dtype);
const DtypeInfo* FindDtype(std::string_view name);

}  // namespace opjudge
