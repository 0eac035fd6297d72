// Where the tensors of one stream lie while workers read them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/ledger.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/service.pb.h"
#include "server/service/budget.h"

namespace opjudge {

// `Unpin` may be called from a second thread. InvalidArgument condemns one call. Any other error
// ends the stream: Unavailable if a new one may fare better.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  virtual std::shared_ptr<SharedMemory> memory() const = 0;
  // Null unless the memory is the client's own.
  virtual const Ledger* ledger() const = 0;
  // Null if the blobs cost the server nothing.
  virtual Budget::Lease* lease() const = 0;

  virtual absl::Status Evict(std::string_view hash) = 0;
  // May wait for memory.
  virtual absl::Status AddChunk(const v1::Chunk& chunk) = 0;

  // Points the call's blobs at their bytes in `memory`, which stay there until `Unpin`.
  virtual absl::Status Pin(v1::Call& call) = 0;
  virtual void Unpin(const v1::Call& call) = 0;
};

// For a remote client: holds what it sends until it says to evict it, within the limits. No other
// stream sees it. Unavailable if there is no room for another stream.
absl::StatusOr<std::unique_ptr<BlobStore>> NewBlobCache(Budget& budget, const std::string& owner);

// For a client of an embedded server, whose own memory the workers read. That is left as it is,
// since another stream may bring the same calls.
std::unique_ptr<BlobStore> BorrowBlobs(std::shared_ptr<SharedMemory> memory);

}  // namespace opjudge
