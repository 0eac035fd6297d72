// Stands in for the CUDA library in tests: it runs the same grid on host memory, thread by thread.
#include <array>
#include <vector>

#include "server/standards/grid.h"
#include "server/standards/kernel_table.h"

namespace opjudge::grid {
namespace {

template <typename Job>
Job::Result RunBlock(const Job& job, int block, int blocks) {
  std::array<typename Job::Result, kBlockThreads> results;
  for (int thread = 0; thread < kBlockThreads; ++thread) {
    results[thread] = RunThread(job, ThreadOf(block, blocks, thread));
  }
  for (int half = kBlockThreads / 2; half > 0; half /= 2) {
    for (int thread = 0; thread < half; ++thread) Merge(results[thread + half], results[thread]);
  }
  return results[0];
}

template <typename Job, typename Result = Job::Result>
const char* Reduce(const DeviceQueue* /*queue*/, const Job* job, Result* result) {
  const int blocks = BlocksFor(job->comparison.count);
  std::vector<Result> parts(blocks);
  for (int block = 0; block < blocks; ++block) parts[block] = RunBlock(*job, block, blocks);
  *result = RunBlock(MergeJob<Result>{parts.data(), blocks}, 0, 1);
  return nullptr;
}

const char* Gather(const DeviceQueue* /*queue*/, const GatherJob* job, double* results) {
  for (int i = 0; i < job->count; ++i) results[i] = job->values.At(job->indices[i]);
  return nullptr;
}

constexpr KernelTable kTable{kKernelTableVersion, Reduce<MeasureJob>, Reduce<ExactJob>, Gather};

}  // namespace
}  // namespace opjudge::grid

const opjudge::KernelTable* opjudge::OpjudgeKernelTable() { return &grid::kTable; }
