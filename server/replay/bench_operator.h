// Lets a bench function stand where an operator of libtorch would.
#pragma once

#include <memory>

#include "server/bench_functions/registry.h"
#include "server/replay/invocation.h"

namespace opjudge {

// The entry must outlive the operator. Its replays throw NotCoveredError for what it leaves out.
std::unique_ptr<Operator> MakeBenchOperator(const bench::Entry& entry);

}  // namespace opjudge
