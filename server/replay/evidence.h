// Gathers what a reproducer needs from a call that has failed.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "proto/opjudge/v1/local.upb.h"
#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// Sets the response's error map, and its evidence unless that would take more than `max_bytes` or
// not show the fault. Returns the evidence's arrays. `wire` is that of `call`, and becomes part of
// the evidence; `verdict` must have its expectations.
std::vector<at::Tensor> WriteEvidence(const Invocation& call, opjudge_v1_Call* wire,
                                      Verdict verdict, uint64_t max_bytes,
                                      opjudge_v1_WorkResponse* response, upb_Arena* arena);

}  // namespace opjudge
