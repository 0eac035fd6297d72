#include <cuda_runtime_api.h>

#include <stdexcept>

#include "server/standards/device_kernels.h"
#include "server/standards/test_device.h"

namespace opjudge {
namespace {

void Require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace

// Beside the program, so that the two can be copied to a host with a GPU.
std::filesystem::path TestKernelLibrary() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(kCudaKernelsLibrary);
}

std::shared_ptr<const void> UploadForTest(std::span<const std::byte> bytes) {
  void* data = nullptr;
  Require(cudaMalloc(&data, bytes.size()));
  std::shared_ptr<void> copy(data, cudaFree);
  Require(cudaMemcpy(data, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
  return copy;
}

}  // namespace opjudge
