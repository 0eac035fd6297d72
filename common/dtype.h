// What is known of each element type. Like all at the top of common/, this needs only the standard
// library, so that both the parts with gRPC and the parts with libtorch can link it.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

using Dtype = opjudge_v1_Dtype;

enum class DtypeKind : std::uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex };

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
