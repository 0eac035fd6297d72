// The device on which device_kernels_test.cc runs: the host's memory, or a GPU.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace opjudge {

std::filesystem::path TestKernelLibrary();

// Copies `bytes` to device 0.
std::shared_ptr<const void> UploadForTest(std::span<const std::byte> bytes);

}  // namespace opjudge
