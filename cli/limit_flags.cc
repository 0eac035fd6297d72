#include "cli/limit_flags.h"

#include "CLI/CLI.hpp"
#include "cli/flags.h"

namespace opjudge {

void AddLimitFlags(CLI::App& serve, BlobLimits& limits) {
  const auto range = [](uint64_t least) {
    return CLI::Range(least, uint64_t{1} << 46).description("");
  };
  AddSizeFlag(serve, "--memory", limits.memory_bytes,
              "Tensors kept for all clients (default: 2/3 of the machine's memory)")
      ->check(range(uint64_t{1} << 20));
  AddSizeFlag(serve, "--window", limits.window_bytes,
              "Tensors kept per process, at most (default: 1GiB)")
      ->check(range(1));
  AddSizeFlag(serve, "--max-call", limits.max_call_bytes,
              "Tensors of one call, up to 3/4 of --memory (default: 32GiB)")
      ->check(range(1));
  serve.add_option("--max-streams", limits.max_streams, "Processes served at once per certificate")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->capture_default_str();
}

}  // namespace opjudge
