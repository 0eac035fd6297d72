#include "client/transport/blob_window.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

void AddBlob(BlobKey key, uint64_t size, v1::Call& call) {
  v1::Blob* blob = call.add_blobs();
  blob->set_hash(HashOf(key));
  blob->set_size(size);
}

// Keeps the server's side of the contract, in the plainest way.
struct ModelServer {
  uint64_t window_bytes;
  std::map<BlobKey, uint64_t> held;
  std::vector<v1::Call> unanswered;

  bool InUse(BlobKey key) const {
    return std::ranges::any_of(unanswered, [&](const v1::Call& call) {
      return std::ranges::any_of(call.blobs(),
                                 [&](const v1::Blob& blob) { return blob.hash() == HashOf(key); });
    });
  }

  void Receive(const BlobWindow::Changes& changes, const v1::Call& call) {
    for (const BlobKey key : changes.evictions) {
      ASSERT_FALSE(InUse(key));
      ASSERT_EQ(held.erase(key), 1);
    }
    for (const v1::Blob* blob : changes.missing) {
      ASSERT_TRUE(held.emplace(*ToBlobKey(blob->hash()), blob->size()).second);
    }
    for (const v1::Blob& blob : call.blobs()) ASSERT_TRUE(held.contains(*ToBlobKey(blob.hash())));
    unanswered.push_back(call);

    uint64_t bytes = 0;
    for (const auto& [key, size] : held) bytes += WindowCharge(size);
    if (bytes <= window_bytes) return;
    ASSERT_EQ(unanswered.size(), 1);
    for (const auto& [key, size] : held) ASSERT_TRUE(InUse(key));
  }
};

TEST(BlobWindowTest, RandomTrafficKeepsTheContract) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    ModelServer server{.window_bytes = 1000 + random() % 200'000};
    BlobWindow window(server.window_bytes);
    BlobWindow::Changes changes;
    for (int i = 0; i < 500; ++i) {
      v1::Call call;
      for (uint64_t blobs = random() % 5; blobs > 0; --blobs) {
        const uint64_t key = random() % 40;
        AddBlob(key, key * key * key, call);
      }
      while (!window.HasRoomFor(call) || (!server.unanswered.empty() && random() % 3 == 0)) {
        ASSERT_THAT(server.unanswered, testing::Not(IsEmpty())) << "it would wait for ever";
        std::swap(server.unanswered[random() % server.unanswered.size()], server.unanswered.back());
        window.Release(server.unanswered.back());
        server.unanswered.pop_back();
      }
      window.Admit(call, changes);
      ASSERT_NO_FATAL_FAILURE(server.Receive(changes, call));
    }
  }
}

TEST(BlobWindowTest, EvictsTheLeastRecentlyUsedAndNoMore) {
  BlobWindow window(3 * WindowCharge(100));
  BlobWindow::Changes changes;
  const auto use = [&](BlobKey key) {
    v1::Call call;
    AddBlob(key, 100, call);
    window.Admit(call, changes);
    window.Release(call);
  };
  for (const int key : {1, 2, 3, 1}) use(key);
  EXPECT_THAT(changes.missing, IsEmpty());
  use(4);
  EXPECT_THAT(changes.evictions, ElementsAre(BlobKey{2}));
}

}  // namespace
}  // namespace opjudge
