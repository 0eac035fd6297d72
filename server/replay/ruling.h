// What the checks for a second right answer conclude.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/StringUtil.h>

#include <cstdint>
#include <string>

#include "server/replay/invocation.h"
#include "server/replay/tensor_logic.h"

namespace opjudge {

enum class Ruling : std::uint8_t {
  kWrong,
  kRight,
  // It may be right, and there is no check for that.
  kUndecided,
};

struct Opinion {
  Ruling ruling = Ruling::kWrong;
  // Why a wrong answer is invalid. Empty if its difference from the replay says it all.
  std::string flaw;
};

inline std::string Quote(const at::Tensor& element) {
  if (element.is_complex()) return c10::str(element.item().toComplexDouble());
  return element.is_floating_point() ? c10::str(element.item().toDouble())
                                     : c10::str(element.item().toLong());
}

inline std::string WhyUndecided(const Invocation& call) {
  return c10::str("no check can tell whether this answer is right, as the operator ",
                  call.rule.reason);
}

// Right if all is `valid`. Otherwise quotes the first of `values` that is not.
inline Opinion Require(const at::Tensor& valid, const at::Tensor& values, const char* complaint) {
  if (All(valid)) return {Ruling::kRight};
  const at::Tensor invalid = valid.logical_not().reshape(values.sizes());
  const at::Tensor place = invalid.nonzero()[0].contiguous();
  const c10::IntArrayRef index(place.const_data_ptr<int64_t>(), place.numel());
  return {Ruling::kWrong,
          c10::str("element ", index, " is ", Quote(values.masked_select(invalid)[0]), ", which ",
                   complaint, "; ", invalid.sum().item<int64_t>(), " of ", values.numel(),
                   " values are invalid")};
}

}  // namespace opjudge
