// How to read a value of any dtype.
#pragma once

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "server/standards/portable.h"

namespace opjudge {

// Of a real value, or of each part of a complex one. The numbers are those of `DtypeInfo`.
struct Encoding {
  enum Kind : uint8_t {
    kAbsent,
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kFloatWithOneZero,  // the bits of -0 mean NaN
    kPowerOfTwo,        // an exponent alone
  };

  Kind kind = kAbsent;
  int bytes = 0;
  int fraction_bits = 0;
  int min_exponent = 0;
  double max = 0;

  OPJUDGE_PORTABLE bool is_inexact() const { return kind >= kFloat; }

  // As the functions of these names in values.h.
  OPJUDGE_PORTABLE double RoundingStep(double value) const {
    const int exponent = value == 0 ? min_exponent : std::ilogb(value);
    return std::ldexp(1.0, std::max(exponent, min_exponent) - fraction_bits);
  }
  // The least magnitude that rounds to infinity.
  OPJUDGE_PORTABLE double OverflowLimit() const { return max + RoundingStep(max) / 2; }
  OPJUDGE_PORTABLE double FlushLimit() const {
    return min_exponent < FLT_MIN_EXP ? std::ldexp(1.0, min_exponent) : 0;
  }

  OPJUDGE_PORTABLE int64_t DecodeSigned(uint64_t bits) const {
    const int unused_bits = 64 - 8 * bytes;
    return static_cast<int64_t>(bits << unused_bits) >> unused_bits;
  }

  // Exact, except for integers beyond 2^53.
  OPJUDGE_PORTABLE double Decode(uint64_t bits) const {
    if (kind == kSigned) return static_cast<double>(DecodeSigned(bits));
    if (!is_inexact()) return static_cast<double>(bits);
    if (bytes == 8) return std::bit_cast<double>(bits);
    if (bytes == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return DecodeNarrowFloat(static_cast<uint32_t>(bits));
  }

 private:
  // For the exponents of normal doubles.
  OPJUDGE_PORTABLE static double TwoToThe(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + DBL_MAX_EXP - 1)
                                 << (DBL_MANT_DIG - 1));
  }

  OPJUDGE_PORTABLE double DecodeNarrowFloat(uint32_t bits) const {
    constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
    const uint32_t sign = 1U << (8 * bytes - 1);
    if (kind == kPowerOfTwo) {
      return bits == 0xFF ? kNaN : TwoToThe(static_cast<int>(bits) + min_exponent);
    }
    if (kind == kFloatWithOneZero && bits == sign) return kNaN;

    const uint32_t one = 1U << fraction_bits;
    const uint32_t fraction = bits & (one - 1);
    const int exponent = static_cast<int>((bits & ~sign) >> fraction_bits);
    double magnitude = (exponent == 0 ? fraction : one + fraction) *
                       TwoToThe(std::max(exponent - 1, 0) + min_exponent - fraction_bits);
    if (magnitude > max) magnitude = fraction == 0 ? HUGE_VAL : kNaN;
    return (bits & sign) != 0 ? -magnitude : magnitude;
  }
};

// `Values`, without a pointer to anything but the data.
struct RawValues {
  const void* data = nullptr;
  Encoding encoding;

  OPJUDGE_PORTABLE bool present() const { return encoding.kind != Encoding::kAbsent; }

  // Zero if the operand is absent.
  OPJUDGE_PORTABLE uint64_t BitsAt(int64_t index) const {
    if (encoding.bytes == 8) return Read<uint64_t>(index);
    if (encoding.bytes == 4) return Read<uint32_t>(index);
    if (encoding.bytes == 2) return Read<uint16_t>(index);
    return encoding.bytes == 1 ? Read<uint8_t>(index) : 0;
  }
  OPJUDGE_PORTABLE double At(int64_t index) const { return encoding.Decode(BitsAt(index)); }

 private:
  template <typename T>
  OPJUDGE_PORTABLE T Read(int64_t index) const {
#ifdef __CUDA_ARCH__
    // A copy would go byte by byte.
    return static_cast<const T*>(data)[index];
#else
    T value;
    std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
    return value;
#endif
  }
};

// One value of each operand. An absent baseline equals the reference, and an absent spread is 0.
struct Element {
  double device = 0;
  double reference = 0;
  double baseline = 0;
  double spread = 0;
};

struct RawComparison {
  int64_t count = 0;
  RawValues device;
  RawValues reference;
  RawValues baseline;
  RawValues spread;

  OPJUDGE_PORTABLE Element At(int64_t index) const {
    // All loads come first, so that a GPU waits for memory once.
    const uint64_t bits[] = {device.BitsAt(index), reference.BitsAt(index), baseline.BitsAt(index),
                             spread.BitsAt(index)};
    const double expected = reference.encoding.Decode(bits[1]);
    return {device.encoding.Decode(bits[0]), expected,
            baseline.present() ? baseline.encoding.Decode(bits[2]) : expected,
            spread.encoding.Decode(bits[3])};
  }
};

}  // namespace opjudge
