// PyTorch's element types and the wire's.
#pragma once

#include <c10/core/ScalarType.h>

#include <optional>

#include "common/dtype.h"

namespace opjudge {

// Empty for a type that the wire cannot carry, such as a quantised or sub-byte one.
std::optional<Dtype> ToDtype(c10::ScalarType type);
// Empty for a type that this PyTorch lacks.
std::optional<c10::ScalarType> ToScalarType(int dtype);

// Throws std::invalid_argument for a type that the wire cannot carry.
const DtypeInfo& InfoOf(c10::ScalarType type);

}  // namespace opjudge
