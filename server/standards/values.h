// The operands of a comparison: flat arrays of one length, in one order, each of its own dtype.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/dtype.h"

namespace opjudge {

// A complex element counts as two values.
struct Values {
  const void* data = nullptr;
  // Null if this operand is absent.
  const DtypeInfo* dtype = nullptr;

  bool present() const { return dtype != nullptr; }
  int value_bytes() const { return dtype->bytes / (dtype->kind == DtypeKind::kComplex ? 2 : 1); }

  // Exact, except for integers beyond 2^53.
  double At(int64_t index) const;
  // With enough digits to tell it from its neighbours in `shown_as`.
  std::string Format(int64_t index, const DtypeInfo& shown_as) const;
};

struct Comparison {
  // The dense layout that all operands share, in elements.
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;

  Values device;
  Values reference;
  Values baseline;
  // How far each value of the reference moves when the inputs are jittered. Finite.
  Values spread;

  // How many values each operand has.
  int64_t count() const;
  // Such as "element [3, 17]".
  std::string Locate(int64_t index) const;
};

// The largest relative error of rounding to `dtype`.
double UnitRoundoff(const DtypeInfo& dtype);
// The distance between neighbouring numbers of `dtype` at `value`.
double RoundingStep(const DtypeInfo& dtype, double value);
// The magnitude below which a device that flushes subnormals may give zero. It is 0 for the dtypes
// whose subnormals are normal numbers to the float32 arithmetic that works on them.
double FlushLimit(const DtypeInfo& dtype);

}  // namespace opjudge
