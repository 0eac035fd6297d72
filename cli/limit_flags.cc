#include "cli/limit_flags.h"

#include "CLI/CLI.hpp"
#include "cli/flags.h"

namespace opjudge {

void AddLimitFlags(CLI::App& serve, BlobLimits& limits) {
  AddSizeFlag(serve, "--window", limits.window_bytes, "Tensors kept per client (default: 1GiB)")
      ->check(CLI::Range(uint64_t{1}, uint64_t{1} << 40).description(""));
}

}  // namespace opjudge
