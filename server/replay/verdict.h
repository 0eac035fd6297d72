// A verdict as the worker builds it, and its way onto the wire.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/dtype.h"
#include "proto/opjudge/v1/verdict.upb.h"
#include "server/replay/expectation.h"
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

// Lists the outputs as the wire gives them, so it serves for a call that cannot even be decoded.
Verdict Skip(const opjudge_v1_Call& call, opjudge_v1_Cause cause, std::string reason);

// Copies all of `verdict` into `arena`.
void Encode(const Verdict& verdict, opjudge_v1_Verdict* message, upb_Arena* arena);

}  // namespace opjudge
