#pragma once

namespace opjudge {

// `isScalar` overlooks integers past the range of int64, which older versions of PyTorch lack.
bool IsNumber(const auto& value) {
  if constexpr (requires { value.isUnsigned(); }) return value.isScalar() || value.isUnsigned();
  return value.isScalar();
}

}  // namespace opjudge
