#include "cli/terminal.h"

#include <unistd.h>

#include "cli/variables.h"

namespace opjudge {

bool IsTerminal(int descriptor) { return isatty(descriptor) == 1 && Variable("TERM") != "dumb"; }

bool WantsColour(int descriptor) { return IsTerminal(descriptor) && Variable("NO_COLOR").empty(); }

}  // namespace opjudge
