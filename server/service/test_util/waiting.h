// For tests that wait, and those that make the fake worker wait.
#pragma once

#include <fstream>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "common/random_id.h"
#include "gtest/gtest.h"

namespace opjudge {

// As long as a loaded machine may need.
inline constexpr absl::Duration kTestTimeout = absl::Seconds(40);

inline bool Eventually(absl::FunctionRef<bool()> holds) {
  const absl::Time deadline = absl::Now() + kTestTimeout;
  while (!holds()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

// A call of `op()` stays in the fake worker until `Open`.
class Latch {
 public:
  std::string op() const { return "await " + file_; }
  void Open() const { std::ofstream(file_).flush(); }

 private:
  std::string file_ = testing::TempDir() + RandomId();
};

}  // namespace opjudge
