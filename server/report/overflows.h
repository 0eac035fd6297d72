// Finds where NaN or infinity first appeared in a run.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

struct FirstOverflow {
  // Says whose doing it is.
  std::string_view Explanation() const;

  std::string id;
  v1::Origin origin;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  v1::Overflow kind = v1::OVERFLOW_UNSPECIFIED;
  // Of the operator's calls that did the same, this one included.
  uint64_t count = 0;
};

// Not thread-safe.
class Overflows {
 public:
  void Add(std::string_view client, const v1::Verdict& verdict);
  void NoteLossScaling() { scales_loss_ = true; }

  // The first of each operator and kind, earliest first: a harmless one must not hide the next.
  std::vector<FirstOverflow> Firsts() const;

 private:
  // By operator, kind, and whether they would be a loss scaler's probing, should the run have one.
  std::map<std::tuple<std::string, v1::Overflow, bool>, FirstOverflow> firsts_;
  bool scales_loss_ = false;
};

}  // namespace opjudge
