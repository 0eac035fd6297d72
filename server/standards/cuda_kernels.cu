// Launches the jobs of grid.h on a GPU.
#include <cuda_runtime.h>

#include <cstddef>
#include <mutex>

#include "server/standards/grid.h"
#include "server/standards/kernel_table.h"

namespace opjudge::grid {
namespace {

// Holds each block's result, and the merged one after them. It comes with the library, so a job
// cannot fail for want of memory. One job at a time uses it.
alignas(PartialMetrics) __device__ std::byte scratch[(kMaxBlocks + 1) * sizeof(PartialMetrics)];
std::mutex scratch_mutex;
static_assert(sizeof(scratch) >= GatherJob::kCapacity * sizeof(double));

template <typename Job>
__global__ void __launch_bounds__(kBlockThreads)
    RunBlocks(const __grid_constant__ Job job, typename Job::Result* block_results) {
  using Result = Job::Result;
  // Shared memory cannot have a constructor.
  alignas(Result) __shared__ std::byte storage[kBlockThreads * sizeof(Result)];
  auto* results = reinterpret_cast<Result*>(storage);
  const int thread = static_cast<int>(threadIdx.x);
  results[thread] = RunThread(job, ThreadOf(blockIdx.x, gridDim.x, thread));
  for (int half = kBlockThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) Merge(results[thread + half], results[thread]);
  }
  if (thread == 0) block_results[blockIdx.x] = results[0];
}

__global__ void ReadValues(const __grid_constant__ GatherJob job, double* results) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < job.count) results[i] = job.values.At(job.indices[i]);
}

// One job's steps on a stream. After an error the further steps do nothing.
template <typename Result>
class Steps {
 public:
  explicit Steps(const DeviceQueue& queue)
      : stream_(static_cast<cudaStream_t>(queue.stream)),
        error_(cudaSetDevice(queue.device_index)) {
    if (error_ == cudaSuccess) error_ = cudaGetSymbolAddress(&scratch_, scratch);
  }

  Result* results() const { return static_cast<Result*>(scratch_); }

  template <typename Job>
  void Launch(void (*kernel)(Job, Result*), int blocks, const Job& job, int first_result) {
    const cudaLaunchConfig_t config{
        .gridDim = dim3(blocks), .blockDim = dim3(kBlockThreads), .stream = stream_};
    if (error_ == cudaSuccess) {
      error_ = cudaLaunchKernelEx(&config, kernel, job, results() + first_result);
    }
  }

  const char* CopyBack(int first_result, int count, Result* to) {
    if (error_ == cudaSuccess) {
      error_ = cudaMemcpyAsync(to, results() + first_result, count * sizeof(Result),
                               cudaMemcpyDeviceToHost, stream_);
    }
    if (error_ == cudaSuccess) error_ = cudaStreamSynchronize(stream_);
    return error_ == cudaSuccess ? nullptr : cudaGetErrorString(error_);
  }

 private:
  std::lock_guard<std::mutex> lock_{scratch_mutex};
  cudaStream_t stream_;
  cudaError_t error_;
  void* scratch_ = nullptr;
};

template <typename Job, typename Result = Job::Result>
const char* Reduce(const DeviceQueue* queue, const Job* job, Result* result) {
  Steps<Result> steps(*queue);
  const int blocks = BlocksFor(job->comparison.count);
  steps.Launch(RunBlocks<Job>, blocks, *job, 0);
  if (blocks == 1) return steps.CopyBack(0, 1, result);
  steps.Launch(RunBlocks<MergeJob<Result>>, 1, MergeJob<Result>{steps.results(), blocks}, blocks);
  return steps.CopyBack(blocks, 1, result);
}

const char* Gather(const DeviceQueue* queue, const GatherJob* job, double* results) {
  static_assert(GatherJob::kCapacity % kBlockThreads == 0);
  Steps<double> steps(*queue);
  steps.Launch(ReadValues, GatherJob::kCapacity / kBlockThreads, *job, 0);
  return steps.CopyBack(0, job->count, results);
}

constexpr KernelTable kTable{kKernelTableVersion, Reduce<MeasureJob>, Reduce<ExactJob>, Gather};

}  // namespace
}  // namespace opjudge::grid

const opjudge::KernelTable* opjudge::OpjudgeKernelTable() { return &grid::kTable; }
