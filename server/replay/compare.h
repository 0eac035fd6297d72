// Judges a call that brings its own reference, so that nothing is replayed.
#pragma once

#include <cstddef>
#include <string_view>

#include "common/standard.h"
#include "proto/opjudge/v1/call.upb.h"
#include "server/replay/verdict.h"

namespace opjudge {

// Its arguments are `Tensor reference, Tensor? baseline=None, str? op=None`, and its one result is
// the tensor to judge.
inline constexpr std::string_view kCompareOperator = "opjudge::compare";

// Throws BindError.
Verdict Compare(const opjudge_v1_Call& call, const std::byte* memory, Standard standard);

}  // namespace opjudge
