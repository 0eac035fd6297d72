// The standards that a run or a call may ask for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace opjudge {

enum class Standard : std::uint8_t {
  kCalibrated,
  kMsprobe,
  kMsprobeThreeWay,
  kCannL0,
  kCannL1,
  kCannL2,
};

inline constexpr auto kStandards = std::to_array<std::pair<std::string_view, Standard>>({
    {"calibrated", Standard::kCalibrated},
    {"msprobe", Standard::kMsprobe},
    {"msprobe-three-way", Standard::kMsprobeThreeWay},
    {"cann-l0", Standard::kCannL0},
    {"cann-l1", Standard::kCannL1},
    {"cann-l2", Standard::kCannL2},
});

constexpr std::optional<Standard> FindStandard(std::string_view name) {
  for (const auto& [known, standard] : kStandards) {
    if (known == name) return standard;
  }
  return std::nullopt;
}

// What to tell the user who asked for `name`.
inline std::string NoSuchStandard(std::string_view name) {
  std::string text = "there is no standard named '" + std::string(name) + "'; use ";
  for (const auto& [known, standard] : kStandards) {
    if (standard != kStandards.front().second) {
      text += standard == kStandards.back().second ? " or " : ", ";
    }
    text.append("'").append(known).append("'");
  }
  return text;
}

}  // namespace opjudge
