// Finds where NaN or infinity first appeared in a run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

struct FirstOverflow {
  // Says whose doing it is.
  std::string_view Explanation() const;

  std::string id;
  v1::Origin origin;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  v1::Overflow kind = v1::OVERFLOW_UNSPECIFIED;
  // Of all calls that made NaN or infinity, this one included.
  uint64_t count = 0;
};

// Not thread-safe.
class Overflows {
 public:
  void Add(std::string_view client, const v1::Verdict& verdict);
  void NoteLossScaling() { scales_loss_ = true; }

  std::optional<FirstOverflow> First() const;

 private:
  // Those that would be a loss scaler's probing, should the run turn out to have one.
  FirstOverflow probes_;
  FirstOverflow others_;
  bool scales_loss_ = false;
};

}  // namespace opjudge
