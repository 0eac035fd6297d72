#include "server/standards/values.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <format>
#include <limits>

namespace opjudge {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <typename T>
T Read(const Values& values, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(values.data) + index * sizeof(T), sizeof(T));
  return value;
}

uint64_t ReadUnsigned(const Values& values, int64_t index) {
  switch (values.value_bytes()) {
    case 1:
      return Read<uint8_t>(values, index);
    case 2:
      return Read<uint16_t>(values, index);
    case 4:
      return Read<uint32_t>(values, index);
    default:
      return Read<uint64_t>(values, index);
  }
}

int64_t ReadSigned(const Values& values, int64_t index) {
  const int unused_bits = 64 - 8 * values.value_bytes();
  return static_cast<int64_t>(ReadUnsigned(values, index) << unused_bits) >> unused_bits;
}

double DecodeNarrowFloat(const DtypeInfo& dtype, int width, uint64_t bits) {
  const uint64_t sign = uint64_t{1} << (width - 1);
  if (dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E8M0FNU) {
    return bits == 0xFF ? kNaN : std::ldexp(1.0, static_cast<int>(bits) + dtype.min_exponent);
  }
  const bool unsigned_zero = dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E4M3FNUZ ||
                             dtype.dtype == opjudge_v1_DTYPE_FLOAT8_E5M2FNUZ;
  if (unsigned_zero && bits == sign) return kNaN;

  const uint64_t one = uint64_t{1} << dtype.fraction_bits;
  const uint64_t fraction = bits & (one - 1);
  const int exponent = static_cast<int>((bits & ~sign) >> dtype.fraction_bits);
  double magnitude =
      std::ldexp(static_cast<double>(exponent == 0 ? fraction : one + fraction),
                 std::max(exponent - 1, 0) + dtype.min_exponent - dtype.fraction_bits);
  if (magnitude > dtype.max) magnitude = fraction == 0 ? HUGE_VAL : kNaN;
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

}  // namespace

double Values::At(int64_t index) const {
  if (dtype->kind == DtypeKind::kSigned) return static_cast<double>(ReadSigned(*this, index));
  if (!dtype->is_inexact()) return static_cast<double>(ReadUnsigned(*this, index));
  if (value_bytes() == 8) return Read<double>(*this, index);
  if (value_bytes() == 4) return Read<float>(*this, index);
  return DecodeNarrowFloat(*dtype, 8 * value_bytes(), ReadUnsigned(*this, index));
}

std::string Values::Format(int64_t index, const DtypeInfo& shown_as) const {
  if (dtype->kind == DtypeKind::kBool) return ReadUnsigned(*this, index) != 0 ? "True" : "False";
  if (dtype->kind == DtypeKind::kSigned) return std::to_string(ReadSigned(*this, index));
  if (dtype->kind == DtypeKind::kUnsigned) return std::to_string(ReadUnsigned(*this, index));
  const double value = At(index);
  if (std::isnan(value)) return "NaN";
  return std::format("{:.{}g}", value, 3 + shown_as.fraction_bits * 3 / 10);
}

int64_t Comparison::count() const {
  int64_t count = device.dtype->kind == DtypeKind::kComplex ? 2 : 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

std::string Comparison::Locate(int64_t index) const {
  std::string text;
  if (device.dtype->kind == DtypeKind::kComplex) {
    text = index % 2 == 0 ? "the real part of " : "the imaginary part of ";
    index /= 2;
  }
  if (sizes.empty()) return text + "the value";
  text += "element [";
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (dim > 0) text += ", ";
    text += std::to_string(sizes[dim] == 1 ? 0 : index / strides[dim] % sizes[dim]);
  }
  return text + "]";
}

double UnitRoundoff(const DtypeInfo& dtype) { return std::ldexp(0.5, -dtype.fraction_bits); }

double RoundingStep(const DtypeInfo& dtype, double value) {
  const int exponent = value == 0 ? dtype.min_exponent : std::ilogb(value);
  return std::ldexp(1.0, std::max(exponent, dtype.min_exponent) - dtype.fraction_bits);
}

double FlushLimit(const DtypeInfo& dtype) {
  return dtype.min_exponent < FLT_MIN_EXP ? std::ldexp(1.0, dtype.min_exponent) : 0;
}

}  // namespace opjudge
