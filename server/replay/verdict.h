// A verdict as the worker builds it, and its way onto the wire.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/dtype.h"
#include "proto/opjudge/v1/verdict.upb.h"
#include "server/replay/expectation.h"
#include "server/replay/invocation.h"
#include "server/standards/assessment.h"

namespace opjudge {

struct OutputReport {
  Dtype dtype;
  std::vector<int64_t> shape;
  // Empty if the output was not compared.
  std::vector<Measurement> measurements;
};

struct Verdict {
  opjudge_v1_Status status;
  opjudge_v1_Cause cause = opjudge_v1_CAUSE_UNSPECIFIED;
  std::string reason;
  std::vector<OutputReport> outputs;
  opjudge_v1_Overflow overflow = opjudge_v1_OVERFLOW_UNSPECIFIED;
  bool strided_input = false;
  // Neither of these is encoded.
  std::vector<Expectation> expectations;
  std::vector<at::Tensor> substitute;
};

bool HasStridedInput(const opjudge_v1_Call& call);

// One for each claim, with no measurements yet.
std::vector<OutputReport> ListOutputs(const Invocation& call);
// For a call that cannot be bound, since the wire cannot tell a written input from a watched one.
std::vector<OutputReport> ListOutputs(const opjudge_v1_Call& call);

// A skip with the call's outputs.
Verdict NothingToCompare(const Invocation& call);

// Copies all of `verdict` into `arena`.
void Encode(const Verdict& verdict, opjudge_v1_Verdict* message, upb_Arena* arena);

}  // namespace opjudge
