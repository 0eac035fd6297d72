// `--fix`: the one way in which capture changes the run.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "client/capture/session.h"
#include "client/capture/snapshot.h"

namespace opjudge {

// Sends the sealed snapshot, which has asked for a substitute of `outputs`, waits for the answer,
// and overwrites them with it. Returns the tally for what came of that, and throws nothing.
opjudge_v1_TallyKind Substitute(Line& line, Snapshot& snapshot,
                                const std::vector<at::Tensor>& outputs);

}  // namespace opjudge
