#pragma once

#include <cstdint>

#include "proto/opjudge/v1/verdict.pb.h"
#include "server/sink/cause.h"

namespace opjudge {

// Verdicts by their status.
struct Counts {
  void Add(const v1::Verdict& verdict) {
    if (verdict.status() == v1::STATUS_PASS) {
      ++passed;
    } else if (verdict.status() == v1::STATUS_WARN) {
      ++warned;
    } else if (verdict.status() == v1::STATUS_FAIL) {
      ++failed;
    } else {
      // A status that this version does not know must not count as a pass.
      ++skipped;
      if (LeavesCheckIncomplete(verdict.cause())) ++interrupted;
    }
  }

  void Add(const Counts& other) {
    passed += other.passed;
    warned += other.warned;
    failed += other.failed;
    skipped += other.skipped;
    interrupted += other.interrupted;
  }

  uint64_t judged() const { return passed + warned + failed; }

  uint64_t passed = 0;
  uint64_t warned = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  // Those of the skips that leave the check incomplete.
  uint64_t interrupted = 0;
};

}  // namespace opjudge
