#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/block_allocator.h"
#include "common/channel.h"
#include "common/layout.h"
#include "common/ledger.h"
#include "common/shared_memory.h"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using Dims = std::vector<int64_t>;
using std::chrono_literals::operator""ms;

TEST(LayoutTest, DenseStridesAreKeptInAnyOrder) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Dims sizes(random() % 6);
    for (int64_t& size : sizes) size = 1 + static_cast<int64_t>(random() % 4);
    Dims order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    Dims strides(sizes.size());
    int64_t elements = 1;
    for (const int64_t dim : order) strides[dim] = std::exchange(elements, elements * sizes[dim]);

    EXPECT_EQ(PackedStrides(sizes, strides), strides);
    EXPECT_EQ(PackedElements(sizes, strides), elements);
    EXPECT_EQ(SpannedElements(sizes, strides), elements);
  }
}

TEST(LayoutTest, GapsCloseAndExpansionStays) {
  const Dims sizes{3, 5, 2};
  const Dims strides{7, 0, 100};
  EXPECT_THAT(PackedStrides(sizes, strides), ElementsAre(1, 0, 3));
  EXPECT_EQ(PackedElements(sizes, strides), 6);
  EXPECT_EQ(SpannedElements(sizes, strides), 115);
}

TEST(LayoutTest, RefusesNonsense) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_EQ(PackedElements(Dims{2}, Dims{}), std::nullopt);
  EXPECT_EQ(PackedElements(Dims{-1}, Dims{1}), std::nullopt);
  EXPECT_EQ(PackedElements(Dims{2}, Dims{-1}), std::nullopt);
  EXPECT_EQ(PackedElements(Dims{kHuge, kHuge}, Dims{0, 0}), std::nullopt);
  EXPECT_EQ(SpannedElements(Dims{kHuge}, Dims{kHuge}), std::nullopt);
  EXPECT_EQ(PackedElements(Dims{0, 3}, Dims{0, 1}), 0);
}

TEST(BlockAllocatorTest, BlocksNeverOverlapAndAllComesBack) {
  constexpr uint64_t kBegin = 4096;
  const auto memory = SharedMemory::Create(1 << 20);
  BlockAllocator allocator(*memory, kBegin, 1 << 16);
  std::mt19937 random(2);
  std::map<uint64_t, uint64_t> live;
  for (int trial = 0; trial < 20000; ++trial) {
    const uint64_t size = random() % 30000;
    if (const auto offset = random() % 2 == 0 ? allocator.Allocate(size) : std::nullopt) {
      const auto [block, is_new] = live.emplace(*offset, size);
      ASSERT_TRUE(is_new);
      const auto next = std::next(block);
      ASSERT_LE(*offset + size, next == live.end() ? memory->size() : next->first);
      ASSERT_GE(*offset, block == live.begin()
                             ? kBegin
                             : std::prev(block)->first + std::prev(block)->second);
    } else if (!live.empty()) {
      const auto block = std::next(live.begin(), static_cast<int>(random() % live.size()));
      allocator.Free(block->first, block->second);
      live.erase(block);
    }
  }
  for (const auto& [offset, size] : live) allocator.Free(offset, size);
  EXPECT_EQ(allocator.used_bytes(), 0);
  EXPECT_EQ(allocator.Allocate(memory->size() - kBegin), kBegin);
}

TEST(ChannelTest, MessagesOfAnySizeArriveInOrderBeforeTheEnd) {
  std::mt19937 random(3);
  std::vector<std::string> messages(200);
  for (std::string& message : messages) {
    message.assign(random() % (1U << (random() % 21)), static_cast<char>(random()));
  }
  auto [near, far] = Channel::SocketPair();
  Channel sender(std::move(near));
  Channel receiver(std::move(far));
  EXPECT_EQ(receiver.Receive(0ms), std::nullopt);
  EXPECT_FALSE(receiver.ended());

  const std::jthread sending([&] {
    for (const std::string& message : messages) sender.Send(message);
    sender.Shutdown();
  });
  for (const std::string& message : messages) EXPECT_TRUE(receiver.Receive() == message);
  EXPECT_EQ(receiver.Receive(), std::nullopt);
  EXPECT_TRUE(receiver.ended());
  EXPECT_FALSE(receiver.Send("too late"));
}

TEST(ChannelTest, AWaitingConnectionSurvivesTheListenersShutdownWithItsMemory) {
  Listener listener;
  const auto memory = SharedMemory::Create(Ledger::kBytes);
  Channel::Connect(listener.name()).Send("hello", memory->fd());
  listener.Shutdown();

  Channel channel = listener.Accept().value_or(Channel(FileDescriptor()));
  ASSERT_EQ(channel.Receive(), "hello");
  const auto mapped = SharedMemory::Map(channel.TakeDescriptor(), SharedMemory::Access::kReadWrite);
  Ledger::In(*mapped).Settle(3);
  Ledger::In(*mapped).Abandon("no server");
  EXPECT_EQ(Ledger::In(*memory).settled(), 3);
  EXPECT_EQ(Ledger::In(*memory).reason(), "no server");
  EXPECT_FALSE(listener.Accept().has_value());
}

}  // namespace
}  // namespace opjudge
