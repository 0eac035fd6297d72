#pragma once

namespace opjudge {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace opjudge
