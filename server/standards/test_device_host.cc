#include <vector>

#include "server/standards/test_device.h"

namespace opjudge {

std::filesystem::path TestKernelLibrary() { return "server/standards/libopjudge_host_kernels.so"; }

std::shared_ptr<const void> UploadForTest(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {copy, copy->data()};
}

}  // namespace opjudge
