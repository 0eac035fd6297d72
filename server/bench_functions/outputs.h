// What the built-in functions' outputs have in common.
#pragma once

#include <cstddef>
#include <cstdint>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench {

// The dtype of statistics and scales: float32, unless the input is wider.
inline c10::ScalarType AtLeastFloat(c10::ScalarType dtype) {
  return dtype == at::kDouble ? at::kDouble : at::kFloat;
}

// An output that the call did not ask for may hold anything.
inline Output OutputIf(bool wanted, const at::Tensor& value, c10::ScalarType dtype) {
  return wanted ? Output{value, dtype} : Output{};
}

// A column that is true in the rows of `matrix` from `first` on.
inline at::Tensor RowsFrom(const at::Tensor& matrix, int64_t first) {
  at::Tensor rows = matrix.new_zeros({matrix.size(0), 1}, at::kBool);
  rows.slice(0, first).fill_(true);
  return rows;
}

// The device's result, on the device of `expected`, if it has its shape and dtype. Else undefined.
inline at::Tensor ClaimedLike(const Call& call, std::size_t result, const at::Tensor& expected) {
  const at::Tensor claimed = call.Claimed(result);
  const bool alike = claimed.defined() && claimed.sizes() == expected.sizes() &&
                     claimed.scalar_type() == expected.scalar_type();
  return alike ? claimed.to(expected.device()) : at::Tensor();
}

}  // namespace opjudge::bench
