#pragma once

namespace opjudge {

// Whether the descriptor leads to a terminal that obeys escape sequences.
bool IsTerminal(int descriptor);
// And NO_COLOR does not forbid colour.
bool WantsColour(int descriptor);

}  // namespace opjudge
