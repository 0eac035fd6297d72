#include "server/service/blob_store.h"

#include <cstring>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/block_allocator.h"
#include "common/wire/blob_hash.h"
#include "common/wire/limits.h"
#include "server/service/breach.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

class BlobCache final : public BlobStore {
 public:
  // The memory is sparse, so room for fragmentation costs only addresses.
  explicit BlobCache(std::unique_ptr<Budget::Lease> lease)
      : lease_(std::move(lease)),
        memory_(SharedMemory::Create(lease_->max_call_bytes() + 2 * lease_->spare_bytes())),
        allocator_(*memory_, 0, lease_->spare_bytes()) {}

  // An idle worker keeps its mapping, and with it the pages.
  ~BlobCache() override { memory_->Discard(0, memory_->size()); }

  std::shared_ptr<SharedMemory> memory() const override { return memory_; }
  const Ledger* ledger() const override { return nullptr; }
  Budget::Lease* lease() const override { return lease_.get(); }

  absl::Status Evict(std::string_view hash) override {
    std::unique_lock lock(mutex_);
    const auto found = Find(hash);
    if (found == blobs_.end()) return Breach("evicted a blob that the server does not hold");
    const Held blob = found->second;
    if (blob.pins > 0) return Breach("evicted a blob that a call still uses");
    blobs_.erase(found);
    lock.unlock();
    allocator_.Free(blob.offset, blob.size);
    charged_bytes_ -= WindowCharge(blob.size);
    lease_->EndUpload();
    return ResizeLease();
  }

  absl::Status AddChunk(const v1::Chunk& chunk) override {
    lease_->NoteUpload(chunk.data().size());
    if (chunk.has_blob()) {
      ABSL_RETURN_IF_ERROR(BeginBlob(chunk.blob()));
    }
    if (!arriving_ || chunk.data().size() > arriving_->blob.size - arriving_->filled) {
      return Breach("sent bytes that belong to no blob");
    }
    for (const std::string_view piece : chunk.data().Chunks()) {
      hasher_.Add(piece);
      std::memcpy(memory_->data() + arriving_->blob.offset + arriving_->filled, piece.data(),
                  piece.size());
      arriving_->filled += piece.size();
    }
    Counted().received_bytes += static_cast<int64_t>(chunk.data().size());
    return arriving_->filled == arriving_->blob.size ? EndBlob() : absl::OkStatus();
  }

  absl::Status Pin(v1::Call& call) override {
    if (!arriving_) lease_->EndUpload();
    std::lock_guard lock(mutex_);
    if (charged_bytes_ > Allowance()) return Breach("overran its window");
    for (v1::Blob& blob : *call.mutable_blobs()) {
      const auto found = Find(blob.hash());
      if (found == blobs_.end() || found->second.size != blob.size()) {
        return absl::InvalidArgumentError("the call uses a blob that was not sent");
      }
      blob.set_offset(found->second.offset);
    }
    uint64_t bytes = 0;
    for (const v1::Blob& blob : call.blobs()) {
      ++Find(blob.hash())->second.pins;
      bytes += blob.size();
    }
    Counted().tensor_bytes += static_cast<int64_t>(bytes);
    ++pinned_calls_;
    return absl::OkStatus();
  }

  void Unpin(const v1::Call& call) override {
    std::lock_guard lock(mutex_);
    for (const v1::Blob& blob : call.blobs()) --Find(blob.hash())->second.pins;
    --pinned_calls_;
  }

 private:
  struct Held {
    uint64_t offset;
    uint64_t size;
    uint64_t pins = 0;
  };
  struct Arriving {
    BlobKey key;
    Held blob;
    uint64_t filled = 0;
  };
  using Blobs = absl::flat_hash_map<BlobKey, Held>;

  // Needs `mutex_`.
  Blobs::iterator Find(std::string_view hash) {
    const std::optional<BlobKey> key = ToBlobKey(hash);
    return key ? blobs_.find(*key) : blobs_.end();
  }

  // Needs `mutex_`. Only a call that travels alone may exceed the window.
  uint64_t Allowance() const {
    return pinned_calls_ == 0 ? lease_->max_call_bytes() : lease_->window_bytes();
  }

  absl::Status BeginBlob(const v1::Blob& blob) {
    std::unique_lock lock(mutex_);
    if (arriving_) return Breach("began a blob before the last one was whole");
    const std::optional<BlobKey> key = ToBlobKey(blob.hash());
    if (!key) return Breach("sent a blob without a valid hash");
    if (blobs_.contains(*key)) return Breach("sent a blob that the server holds");
    if (blob.size() > Allowance() || charged_bytes_ + WindowCharge(blob.size()) > Allowance()) {
      return Breach("overran its window");
    }
    lock.unlock();
    const std::optional<uint64_t> offset = allocator_.Allocate(blob.size());
    if (!offset) {
      return absl::UnavailableError("the server's memory for this stream is fragmented; try again");
    }
    charged_bytes_ += WindowCharge(blob.size());
    arriving_ = Arriving{*key, {*offset, blob.size()}};
    hasher_.Reset();
    return ResizeLease();
  }

  absl::Status EndBlob() {
    if (hasher_.key() != arriving_->key) {
      return absl::DataLossError(
          "a tensor arrived with other bytes than its hash says; check the memory of both hosts");
    }
    std::lock_guard lock(mutex_);
    blobs_.emplace(arriving_->key, arriving_->blob);
    arriving_.reset();
    return absl::OkStatus();
  }

  // The pages, and what is left of each blob's surcharge, which pays for the bookkeeping.
  absl::Status ResizeLease() {
    return lease_->Resize(allocator_.resident_bytes() + charged_bytes_ - allocator_.used_bytes());
  }

  BlobHasher hasher_;
  const std::unique_ptr<Budget::Lease> lease_;
  const std::shared_ptr<SharedMemory> memory_;
  BlockAllocator allocator_;
  std::optional<Arriving> arriving_;
  uint64_t charged_bytes_ = 0;

  std::mutex mutex_;  // guards what follows
  Blobs blobs_;
  uint64_t pinned_calls_ = 0;
};

class BorrowedBlobs final : public BlobStore {
 public:
  explicit BorrowedBlobs(std::shared_ptr<SharedMemory> memory) : memory_(std::move(memory)) {}

  std::shared_ptr<SharedMemory> memory() const override { return memory_; }
  const Ledger* ledger() const override { return &Ledger::In(*memory_); }
  Budget::Lease* lease() const override { return nullptr; }

  absl::Status Evict(std::string_view) override { return Breach("evicted from its own memory"); }
  absl::Status AddChunk(const v1::Chunk&) override { return Breach("sent what it also shares"); }

  absl::Status Pin(v1::Call& call) override {
    for (const v1::Blob& blob : call.blobs()) {
      if (blob.offset() > memory_->size() || blob.size() > memory_->size() - blob.offset()) {
        return absl::InvalidArgumentError("a blob lies outside the shared memory");
      }
    }
    return absl::OkStatus();
  }

  // The client itself keeps the bytes until it has the verdict.
  void Unpin(const v1::Call&) override {}

 private:
  const std::shared_ptr<SharedMemory> memory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlobStore>> NewBlobCache(Budget& budget, const std::string& owner) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Budget::Lease> lease, budget.Admit(owner));
  try {
    return std::make_unique<BlobCache>(std::move(lease));
  } catch (const std::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("the server cannot map memory for this client (", error.what(),
                     "); raise its limits on address space and open files"));
  }
}

std::unique_ptr<BlobStore> BorrowBlobs(std::shared_ptr<SharedMemory> memory) {
  return std::make_unique<BorrowedBlobs>(std::move(memory));
}

}  // namespace opjudge
