#include "server/standards/values.h"

#include <cmath>
#include <format>

#include "server/standards/raw.h"

namespace opjudge {

double Values::At(int64_t index) const { return Raw(*this).At(index); }

std::string Values::Format(int64_t index, const DtypeInfo& shown_as) const {
  const uint64_t bits = Raw(*this).BitsAt(index);
  if (dtype->kind == DtypeKind::kBool) return bits != 0 ? "True" : "False";
  if (dtype->kind == DtypeKind::kUnsigned) return std::to_string(bits);
  if (dtype->kind == DtypeKind::kSigned) {
    return std::to_string(EncodingOf(*dtype).DecodeSigned(bits));
  }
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
  return EncodingOf(dtype).RoundingStep(value);
}

double FlushLimit(const DtypeInfo& dtype) { return EncodingOf(dtype).FlushLimit(); }

}  // namespace opjudge
