// A job's work as a GPU divides it: the threads take the values in turn, each block merges its
// threads' results, and one more block merges those of the blocks. The division depends on the
// number of values alone, so a job's result is the same in each run and on each device.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "server/standards/element_rules.h"
#include "server/standards/kernel_table.h"
#include "server/standards/portable.h"
#include "server/standards/sums.h"
#include "server/standards/tolerance.h"

namespace opjudge::grid {

// Highway's operations, on a single value.
using Real = double;
OPJUDGE_PORTABLE Real All(double value) { return value; }
OPJUDGE_PORTABLE Real Sub(Real a, Real b) { return a - b; }
OPJUDGE_PORTABLE Real Mul(Real a, Real b) { return a * b; }
OPJUDGE_PORTABLE Real MulAdd(Real a, Real b, Real c) { return std::fma(a, b, c); }
OPJUDGE_PORTABLE Real NegMulAdd(Real a, Real b, Real c) { return std::fma(-a, b, c); }
OPJUDGE_PORTABLE Real Abs(Real a) { return std::abs(a); }
OPJUDGE_PORTABLE Real AbsDiff(Real a, Real b) { return std::abs(a - b); }
OPJUDGE_PORTABLE Real Max(Real a, Real b) { return a > b ? a : b; }
OPJUDGE_PORTABLE bool Exceeds(Real a, Real b) { return a > b; }
OPJUDGE_PORTABLE bool And(bool a, bool b) { return a && b; }
OPJUDGE_PORTABLE bool Or(bool a, bool b) { return a || b; }
OPJUDGE_PORTABLE Real IfThenElse(bool mask, Real yes, Real no) { return mask ? yes : no; }
OPJUDGE_PORTABLE Real IfThenElseZero(bool mask, Real yes) { return mask ? yes : 0; }
OPJUDGE_PORTABLE Real MaskedAddOr(Real no, bool mask, Real a, Real b) { return mask ? a + b : no; }
OPJUDGE_PORTABLE Real PowerOfTwoBelow(Real a) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(a) & std::bit_cast<uint64_t>(HUGE_VAL));
}
OPJUDGE_PORTABLE Real SignOfProduct(Real a, Real b) {
  return std::signbit(a) == std::signbit(b) ? 1 : -1;
}
OPJUDGE_PORTABLE double Total(Real a) { return a; }
OPJUDGE_PORTABLE double Largest(Real a) { return a; }

#include "server/standards/sum-inl.h"

inline constexpr int kBlockThreads = 128;
inline constexpr int kMaxBlocks = 1024;

inline int BlocksFor(int64_t count) {
  // With fewer, merging would cost more than the values do.
  constexpr int64_t kValuesPerThread = 16;
  return static_cast<int>(
      std::clamp<int64_t>(count / (kValuesPerThread * kBlockThreads), 1, kMaxBlocks));
}

struct Thread {
  int64_t first;
  int64_t stride;
};

OPJUDGE_PORTABLE Thread ThreadOf(int64_t block, int64_t blocks, int64_t thread_in_block) {
  return {block * kBlockThreads + thread_in_block, blocks * kBlockThreads};
}

// Walks over one thread's values, and keeps in `metrics` all but their sums.
class ThreadCursor {
 public:
  OPJUDGE_PORTABLE ThreadCursor(const MeasureJob& job, Thread thread, PartialMetrics& metrics)
      : job_(job), metrics_(metrics), index_(thread.first), stride_(thread.stride) {
    Load();
  }

  OPJUDGE_PORTABLE bool HasValues() const { return index_ < job_.comparison.count; }
  OPJUDGE_PORTABLE void Advance() {
    index_ += stride_;
    Load();
  }
  OPJUDGE_PORTABLE bool has_spread() const { return job_.comparison.spread.present(); }
  OPJUDGE_PORTABLE Real device() const { return element_.device; }
  OPJUDGE_PORTABLE Real reference() const { return element_.reference; }
  OPJUDGE_PORTABLE Real baseline() const { return element_.baseline; }
  OPJUDGE_PORTABLE Real spread() const { return element_.spread; }
  OPJUDGE_PORTABLE void NoteOvershoot(Real overshoot) {
    if (overshoot > max_overshoot_) {
      max_overshoot_ = overshoot;
      metrics_.worst = index_;
    }
  }

 private:
  OPJUDGE_PORTABLE void Load() {
    if (!HasValues()) return;
    element_ = job_.comparison.At(index_);
    SettleNonFinite(element_, index_, job_.comparison.device.encoding, job_.tolerance, metrics_);
  }

  const MeasureJob& job_;
  PartialMetrics& metrics_;
  int64_t index_;
  int64_t stride_;
  Element element_;
  double max_overshoot_ = -HUGE_VAL;
};

OPJUDGE_PORTABLE PartialMetrics RunThread(const MeasureJob& job, Thread thread) {
  PartialMetrics metrics;
  const ThreadCursor cursor(job, thread, metrics);
  metrics.sums = job.comparison.baseline.present() ? Sum<true>(job.scales, cursor)
                                                   : Sum<false>(job.scales, cursor);
  if (metrics.worst >= 0) metrics.worst_element = job.comparison.At(metrics.worst);
  return metrics;
}

OPJUDGE_PORTABLE Occurrences RunThread(const ExactJob& job, Thread thread) {
  Occurrences wrong;
  for (int64_t index = thread.first; index < job.comparison.count; index += thread.stride) {
    if (!IsExact(job.comparison, index, job.flush_to_zero)) Merge({1, index}, wrong);
  }
  return wrong;
}

template <typename Part>
struct MergeJob {
  using Result = Part;
  const Part* parts;
  int count;
};

template <typename Part>
OPJUDGE_PORTABLE Part RunThread(const MergeJob<Part>& job, Thread thread) {
  Part total;
  for (int64_t index = thread.first; index < job.count; index += thread.stride) {
    Merge(job.parts[index], total);
  }
  return total;
}

}  // namespace opjudge::grid
