#pragma once

#include <string_view>

namespace opjudge {

// Whether the operator is one of those with which `GradScaler` checks gradients and adapts.
constexpr bool IsLossScaling(std::string_view op) { return op.starts_with("aten::_amp_"); }

}  // namespace opjudge
