#pragma once

namespace opjudge {

// Has libtorch and its libraries read the files that they read at first use: MKL's kernels for this
// processor, the layout of cores and caches, and a seed. A sealed process could not.
void WarmUpLibtorch();

}  // namespace opjudge
