// How an account tells of steps whose calls capture did not watch.
#pragma once

#include <string_view>

namespace opjudge {

// Ends the label of a region's tally that counts such steps: "--steps 3 (whole steps)".
inline constexpr std::string_view kWholeSteps = " (whole steps)";

// Stands for the operator of the last call, while a process is in such a step.
inline constexpr std::string_view kUnwatchedCall = "(left out)";

}  // namespace opjudge
