// Conventions that torch_npu's operators share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {

// Leaves out each call that uses one of these arguments. None, false and an empty list are no use.
inline void RejectIfUsed(const Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!call.Has(name)) continue;
    const c10::IValue& value = call[name];
    if (value.isBool() && !value.toBool()) continue;
    if (value.isList() && value.toListRef().empty()) continue;
    throw NotCovered(std::string(name));
  }
}

inline int64_t IntegerOr(const Call& call, std::string_view name, int64_t absent) {
  return call.Has(name) ? call.Integer(name) : absent;
}

// Names the mode that an integer argument selects.
inline std::string Mode(const Call& call, std::string_view name) {
  return std::string(name) + " " + std::to_string(call.Integer(name));
}

// A dtype that is passed as a number. Those from 256 up are the vendor's own, such as int4.
inline c10::ScalarType NumberedDtype(const Call& call, std::string_view name) {
  const int64_t number = call.Integer(name);
  if (number < 0 || number >= static_cast<int64_t>(c10::ScalarType::Undefined)) {
    throw NotCovered(Mode(call, name));
  }
  return static_cast<c10::ScalarType>(number);
}

// The dtype of statistics and scales: float32, unless the input is wider.
inline c10::ScalarType AtLeastFloat(c10::ScalarType dtype) {
  return dtype == at::kDouble ? at::kDouble : at::kFloat;
}

// `indices` as int64. They are checked first, because a bad one would poison a GPU's context.
inline at::Tensor IndicesBelow(const at::Tensor& indices, int64_t end, std::string_view name) {
  const at::Tensor wide = indices.to(at::kLong);
  if ((wide.lt(0) | wide.ge(end)).any().item<bool>()) {
    throw NotCovered(std::string(name) + " out of range");
  }
  return wide;
}

// The device's result, on the device of `expected`, if it has its shape and dtype. Else undefined.
inline at::Tensor ClaimedLike(const Call& call, std::size_t result, const at::Tensor& expected) {
  const at::Tensor claimed = call.Claimed(result);
  const bool alike = claimed.defined() && claimed.sizes() == expected.sizes() &&
                     claimed.scalar_type() == expected.scalar_type();
  return alike ? claimed.to(expected.device()) : at::Tensor();
}

}  // namespace opjudge::bench::ascend
