#include "server/service/blob_store.h"

#include <cstdint>
#include <memory>
#include <string>

#include "common/ledger.h"
#include "common/wire/limits.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

v1::Call Using(BlobKey key, uint64_t size) {
  v1::Call call;
  v1::Blob* blob = call.add_blobs();
  blob->set_hash(HashOf(key));
  blob->set_size(size);
  return call;
}

class BlobCacheTest : public testing::Test {
 protected:
  absl::Status Begin(BlobKey key, uint64_t size, const std::string& data) {
    v1::Chunk chunk;
    *chunk.mutable_blob() = Using(key, size).blobs(0);
    chunk.set_data(data);
    return cache_->AddChunk(chunk);
  }
  absl::Status Add(BlobKey key, uint64_t size) { return Begin(key, size, std::string(size, 'x')); }
  absl::Status Pin(BlobKey key, uint64_t size) {
    v1::Call call = Using(key, size);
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
  EXPECT_TRUE(absl::IsFailedPrecondition(cache_->Evict(HashOf(1))));
  cache_->Unpin(Using(1, 100));
  EXPECT_TRUE(cache_->Evict(HashOf(1)).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Pin(1, 100)));
}

TEST_F(BlobCacheTest, ACallCannotClaimMoreThanWasSent) {
  ASSERT_TRUE(Add(1, 100).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Pin(1, 101)));
  ASSERT_TRUE(Begin(2, 100, "half").ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Pin(2, 100)));
}

TEST_F(BlobCacheTest, RefusesChunksThatFitNoBlob) {
  EXPECT_TRUE(absl::IsFailedPrecondition(cache_->AddChunk({})));
  EXPECT_TRUE(absl::IsFailedPrecondition(Begin(1, 3, "four")));
}

TEST(BorrowedBlobsTest, RefusesABlobOutsideTheMemory) {
  const auto store = BorrowBlobs(SharedMemory::Create(2 * Ledger::kBytes));
  v1::Call call = Using(0, Ledger::kBytes);
  call.mutable_blobs(0)->set_offset(Ledger::kBytes);
  EXPECT_TRUE(store->Pin(call).ok());
  call.mutable_blobs(0)->set_offset(Ledger::kBytes + 1);
  EXPECT_TRUE(absl::IsInvalidArgument(store->Pin(call)));
}

}  // namespace
}  // namespace opjudge
