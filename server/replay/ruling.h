// What the checks for a second right answer conclude, and the tensor logic that they share.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/StringUtil.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "server/replay/invocation.h"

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

inline bool All(const at::Tensor& conditions) { return conditions.all().item<bool>(); }

inline at::Tensor Same(const at::Tensor& a, const at::Tensor& b) {
  return a.eq(b).logical_or(a.isnan().logical_and(b.isnan()));
}

inline std::string Quote(const at::Tensor& element) {
  if (element.is_complex()) return c10::str(element.item().toComplexDouble());
  return element.is_floating_point() ? c10::str(element.item().toDouble())
                                     : c10::str(element.item().toLong());
}

// Undefined if the client claims no tensor there.
inline at::Tensor ClaimedResult(const Invocation& call, std::size_t index) {
  const auto& results = call.decoded.results();
  return index < results.size() && results[index].isTensor() ? results[index].toTensor()
                                                             : at::Tensor();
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
