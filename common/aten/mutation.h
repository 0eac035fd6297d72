#pragma once

#include <ATen/core/function_schema.h>

#include <cstddef>

namespace opjudge {

// Whether the operator may write to the argument at `index`: because its schema says so, or
// because it is one of the few that update running statistics and do not.
bool IsMutated(const c10::FunctionSchema& schema, std::size_t index);

}  // namespace opjudge
