#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/wire/limits.h"
#include "proto/opjudge/v1/call.pb.h"

namespace opjudge {

// Mirrors the blobs that the server holds for one stream, and decides which it drops: those that
// have gone unused the longest. Every blob must have its hash. Not thread-safe.
class BlobWindow {
 public:
  // What the server must be told, in this order, before it gets the call.
  struct Changes {
    std::vector<BlobKey> evictions;
    std::vector<const v1::Blob*> missing;
  };

  explicit BlobWindow(uint64_t window_bytes) : window_bytes_(window_bytes) {}

  // Whether the call fits beside the unanswered ones. If there are none, any call does.
  bool HasRoomFor(const v1::Call& call) const;

  // Pins the blobs of a call for which there is room, and overwrites `changes`.
  void Admit(const v1::Call& call, Changes& changes);

  // Unpins the blobs of an admitted call that has its verdict.
  void Release(const v1::Call& call);

 private:
  struct Held {
    uint64_t charge = 0;
    uint64_t pins = 0;
    std::list<BlobKey>::iterator place;  // in `pinned_` or `unpinned_`
  };

  const uint64_t window_bytes_;
  absl::flat_hash_map<BlobKey, Held> held_;
  // Two lists, so that a blob changes sides without an allocation.
  std::list<BlobKey> pinned_;
  std::list<BlobKey> unpinned_;  // the least recently used first
  uint64_t held_bytes_ = 0;
  uint64_t pinned_bytes_ = 0;
  uint64_t unanswered_calls_ = 0;
};

}  // namespace opjudge
