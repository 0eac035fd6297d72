// Reading the arguments of the built-in functions, and refusing those that they do not cover.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench {

inline void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw NotCovered(otherwise);
}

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

// From a list or from a tensor. Empty for None.
inline std::vector<int64_t> IntegersIn(const Call& call, std::string_view name) {
  if (!call.Has(name) || !call[name].isTensor()) return call.Integers(name);
  const at::Tensor values = call.Tensor(name).to(at::kCPU, at::kLong).contiguous();
  const int64_t* const first = values.const_data_ptr<int64_t>();
  return {first, first + values.numel()};
}

// Names the mode that an integer argument selects.
inline std::string Mode(const Call& call, std::string_view name) {
  return std::string(name) + " " + std::to_string(call.Integer(name));
}

// A dtype that torch_npu passes as a number. Those from 256 up are its own, such as int4.
inline c10::ScalarType NumberedDtype(const Call& call, std::string_view name) {
  const int64_t number = call.Integer(name);
  if (number < 0 || number >= static_cast<int64_t>(c10::ScalarType::Undefined)) {
    throw NotCovered(Mode(call, name));
  }
  return static_cast<c10::ScalarType>(number);
}

// `indices` as int64. They are checked first, because a bad one would poison a GPU's context.
inline at::Tensor IndicesBelow(const at::Tensor& indices, int64_t end, std::string_view name) {
  const at::Tensor wide = indices.to(at::kLong);
  if ((wide.lt(0) | wide.ge(end)).any().item<bool>()) {
    throw NotCovered(std::string(name) + " out of range");
  }
  return wide;
}

// Where each group ends along an axis of `size`, after a leading 0. The argument holds those ends,
// or else the groups' sizes.
inline std::vector<int64_t> GroupBounds(const Call& call, std::string_view name, int64_t size,
                                        bool holds_sizes = false) {
  std::vector<int64_t> bounds = {0};
  for (const int64_t entry : IntegersIn(call, name)) {
    const int64_t origin = holds_sizes ? bounds.back() : 0;
    if (entry < bounds.back() - origin || entry > size - origin) {
      throw NotCovered(std::string(name) + " whose groups are out of order or end past the input");
    }
    bounds.push_back(origin + entry);
  }
  return bounds;
}

}  // namespace opjudge::bench
