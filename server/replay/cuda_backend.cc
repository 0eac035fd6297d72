#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "server/replay/backend.h"
#include "server/replay/kernel_meter.h"

namespace opjudge {
namespace {

using std::filesystem::path;

// Another libtorch's CUDA half would not fit this one's CPU half.
path LibtorchFolder() {
  std::array<char, PATH_MAX> folder{};
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr || dlinfo(library, RTLD_DI_ORIGIN, folder.data()) != 0) {
    throw std::runtime_error("libtorch_cpu.so is not loaded; reinstall opjudge");
  }
  return folder.data();
}

void Load(const path& library, const std::string& cure) {
  if (dlopen(library.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  throw std::runtime_error(std::string(dlerror()) + "; " + cure);
}

}  // namespace

c10::DeviceType LoadBackend() {
  // Keeps TF32 from cuBLAS and cuDNN even where a kernel asks for it.
  setenv("NVIDIA_TF32_OVERRIDE", "0", /*replace=*/1);
  // A worker can write no file.
  setenv("CUDA_CACHE_DISABLE", "1", /*replace=*/1);
  setenv("USE_PYTORCH_KERNEL_CACHE", "0", /*replace=*/1);

  const path cuda_half = LibtorchFolder() / "libtorch_cuda.so";
  if (!std::filesystem::exists(cuda_half)) {
    throw std::runtime_error(
        "the server's libtorch lacks CUDA; build with OPJUDGE_TORCH=cuda as docs/gpu.md says");
  }
  Load("libcuda.so.1", "install NVIDIA's driver");
  Load(cuda_half, "reinstall PyTorch");
  Load(OwnLibraryFolder() / kCudaKernelsLibrary, "build it with ./dev cuda");
  return c10::kCUDA;
}

std::unique_ptr<Meter> OpenMeter(int device_index) {
  return std::make_unique<KernelMeter>(OwnLibraryFolder() / kCudaKernelsLibrary, device_index);
}

}  // namespace opjudge
