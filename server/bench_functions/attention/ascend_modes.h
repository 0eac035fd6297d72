// What the arguments `input_layout`, `sparse_mode` and `atten_mask` mean on Ascend.
#pragma once

#include <cstdint>
#include <string>

#include "server/bench_functions/attention/core.h"

namespace opjudge::bench::attention {

// Takes the name in either case.
Layout LayoutNamed(std::string name);

// From `atten_mask`, the token counts and `prefix`, sets `hidden` and each sequence's band.
void ApplySparseMode(const Call& call, int64_t mode, Problem& problem);

}  // namespace opjudge::bench::attention
