#include "server/replay/device_blobs.h"

#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "upb/mem/arena.hpp"

namespace opjudge {
namespace {

constexpr int kBlobs = 8;
constexpr size_t kBlobBytes = 100'000;
constexpr size_t kHeldBlobs = 3;
constexpr size_t kBudgetBytes = kHeldBlobs * kBlobBytes;

class DeviceBlobsTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_NE(dlopen("tests/simulator/libsimulator.so", RTLD_NOW), nullptr) << dlerror();
    c10::register_privateuse1_backend("sim");
  }

  const opjudge_v1_Blob& Blob(int number) {
    opjudge_v1_Blob* blob = opjudge_v1_Blob_new(arena_.ptr());
    opjudge_v1_Blob_set_size(blob, kBlobBytes);
    opjudge_v1_Blob_set_offset(blob, number * kBlobBytes);
    opjudge_v1_Blob_set_hash(blob, {&"abcdefgh"[number], 1});
    return *blob;
  }

  // Which of the memory's contents a copy was made from.
  int Read(int number, const std::vector<std::byte>& memory) {
    const at::Tensor bytes = blobs_.Get(Blob(number), memory.data()).cpu();
    EXPECT_EQ(bytes.numel(), kBlobBytes);
    EXPECT_TRUE(bytes.eq(bytes[0]).all().item<bool>());
    return bytes[0].item<int>();
  }

  upb::Arena arena_;
  DeviceBlobs blobs_{{c10::kPrivateUse1, 0}, kBudgetBytes};
  std::vector<std::byte> memory_{kBlobs * kBlobBytes, std::byte{0}};
};

TEST_F(DeviceBlobsTest, OnlyTheBlobsUsedLastAreSparedAnUpload) {
  std::mt19937 random(1);
  std::deque<int> recent;
  std::map<int, int> uploaded_at;
  for (int step = 0; step < 200; ++step) {
    std::ranges::fill(memory_, static_cast<std::byte>(step));
    const int number = static_cast<int>(random() % kBlobs);
    if (std::erase(recent, number) == 0) uploaded_at[number] = step;
    recent.push_front(number);
    if (recent.size() > kHeldBlobs) recent.pop_back();
    if (random() % 2 == 0) {
      blobs_.Prefetch(Blob(number), memory_.data());
    } else {
      EXPECT_EQ(Read(number, memory_), uploaded_at[number]) << step;
    }
  }
}

TEST_F(DeviceBlobsTest, ACopyServesOneMemoryUntilItIsCleared) {
  const std::vector<std::byte> other(memory_.size(), std::byte{1});
  EXPECT_EQ(Read(0, memory_), 0);
  EXPECT_EQ(Read(0, other), 1);
  std::ranges::fill(memory_, std::byte{2});
  blobs_.Clear();
  EXPECT_EQ(Read(0, memory_), 2);
}

}  // namespace
}  // namespace opjudge
