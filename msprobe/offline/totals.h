#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "msprobe/csv/tables.h"

namespace opjudge::msprobe {

// Counts each API of a check once, by the graver of its directions.
class Totals {
 public:
  void Add(const ApiResult& api);
  // For a row of the check that this one goes on with.
  void AddEarlier(const ApiResult& api);

  uint64_t failed() const { return failed_; }
  uint64_t judged() const { return passed_ + warned_ + failed_; }

  // Such as "120 passed, 0 warned, 1 failed, 3 skipped".
  std::string Describe() const;
  // A few lines on the APIs that leave the check incomplete, if there are any.
  std::vector<std::string> Gaps() const;

 private:
  void Count(const ApiResult& api);

  uint64_t passed_ = 0;
  uint64_t warned_ = 0;
  uint64_t failed_ = 0;
  uint64_t skipped_ = 0;
  uint64_t unchecked_ = 0;
  uint64_t unchecked_earlier_ = 0;
  std::vector<std::string> first_unchecked_;
};

}  // namespace opjudge::msprobe
