#pragma once

#include "proto/opjudge/v1/verdict.upb.h"

namespace opjudge {

// A whole takes the gravest status of its parts: one that is not judged keeps it from passing.
// `status` is the enum of either Protobuf runtime.
constexpr int Gravity(int status) {
  switch (status) {
    case opjudge_v1_STATUS_FAIL:
      return 4;
    case opjudge_v1_STATUS_WARN:
      return 3;
    case opjudge_v1_STATUS_SKIP:
      return 2;
    default:
      return 1;
  }
}

}  // namespace opjudge
