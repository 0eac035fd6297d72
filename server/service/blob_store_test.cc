#include "server/service/blob_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>

#include "common/ledger.h"
#include "common/wire/blob_hash.h"
#include "gtest/gtest.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

std::string Bytes(char letter, uint64_t size) { return std::string(size, letter); }
std::string Hash(char letter, uint64_t size) {
  return std::string(HashOf(HashBlob(Bytes(letter, size))));
}

v1::Call Using(char letter, uint64_t size) {
  v1::Call call;
  v1::Blob* blob = call.add_blobs();
  blob->set_hash(Hash(letter, size));
  blob->set_size(size);
  return call;
}

class BlobCacheTest : public testing::Test {
 protected:
  absl::Status Begin(char letter, uint64_t size, const std::string& data) {
    v1::Chunk chunk;
    *chunk.mutable_blob() = Using(letter, size).blobs(0);
    chunk.set_data(data);
    return cache_->AddChunk(chunk);
  }
  absl::Status Add(char letter, uint64_t size) { return Begin(letter, size, Bytes(letter, size)); }
  absl::Status Pin(char letter, uint64_t size) {
    v1::Call call = Using(letter, size);
    return cache_->Pin(call);
  }

  Budget budget_{{.window_bytes = 2 * WindowCharge(100), .max_call_bytes = 1 << 20}};
  std::unique_ptr<BlobStore> cache_ = *NewBlobCache(budget_, "");
};

TEST_F(BlobCacheTest, OnlyACallThatTravelsAloneMayExceedTheWindow) {
  EXPECT_TRUE(absl::IsFailedPrecondition(Add(1, 1 << 20)));
  ASSERT_TRUE(Add(1, 100'000).ok());
  ASSERT_TRUE(Pin(1, 100'000).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(Pin(1, 100'000)));
  EXPECT_TRUE(absl::IsFailedPrecondition(Add(2, 1)));
}

TEST_F(BlobCacheTest, KeepsABlobUntilItsCallIsAnswered) {
  ASSERT_TRUE(Add(1, 100).ok());
  ASSERT_TRUE(Pin(1, 100).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(cache_->Evict(Hash(1, 100))));
  cache_->Unpin(Using(1, 100));
  EXPECT_TRUE(cache_->Evict(Hash(1, 100)).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Pin(1, 100)));
}

TEST_F(BlobCacheTest, ACallCannotClaimMoreThanWasSent) {
  ASSERT_TRUE(Add(1, 100).ok());
  v1::Call call = Using(1, 100);
  call.mutable_blobs(0)->set_size(101);
  EXPECT_TRUE(absl::IsInvalidArgument(cache_->Pin(call)));
  ASSERT_TRUE(Begin(2, 100, "half").ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Pin(2, 100)));
}

TEST_F(BlobCacheTest, RefusesChunksThatFitNoBlob) {
  EXPECT_TRUE(absl::IsFailedPrecondition(cache_->AddChunk({})));
  EXPECT_TRUE(absl::IsFailedPrecondition(Begin(1, 3, "four")));
}

TEST_F(BlobCacheTest, TheBudgetIsChargedForThePagesThatAreReallyHeld) {
  std::mt19937 random(1);
  std::map<char, uint64_t> held;
  const int64_t page = sysconf(_SC_PAGESIZE);
  for (int trial = 0; trial < 3000; ++trial) {
    const auto letter = static_cast<char>(random() % 8);
    if (const auto blob = held.extract(letter)) {
      ASSERT_TRUE(cache_->Evict(Hash(letter, blob.mapped())).ok());
    } else {
      ASSERT_TRUE(Add(letter, held[letter] = 1 + random() % (1 << random() % 17)).ok());
    }
    struct stat file{};
    ASSERT_EQ(fstat(cache_->memory()->fd(), &file), 0);
    // Each range may begin and end within a page.
    ASSERT_LE(file.st_blocks * 512, Counted().held_bytes + 2 * page * (std::ssize(held) + 1));
  }
}

TEST(BorrowedBlobsTest, RefusesABlobOutsideTheMemory) {
  const auto store = BorrowBlobs(SharedMemory::Create(2 * Ledger::kBytes));
  v1::Call call = Using(0, Ledger::kBytes);
  call.mutable_blobs(0)->set_offset(Ledger::kBytes);
  EXPECT_TRUE(store->Pin(call).ok());
  call.mutable_blobs(0)->set_offset(Ledger::kBytes + 1);
  EXPECT_TRUE(absl::IsInvalidArgument(store->Pin(call)));
}

TEST(BorrowedBlobsTest, LeavesTheBytesForTheClientsNextStream) {
  const auto memory = SharedMemory::Create(2 * Ledger::kBytes);
  memory->data()[Ledger::kBytes] = std::byte{7};
  BorrowBlobs(memory).reset();
  EXPECT_EQ(memory->data()[Ledger::kBytes], std::byte{7});
}

}  // namespace
}  // namespace opjudge
