#include "client/transport/blob_window.h"

namespace opjudge {
namespace {

BlobKey KeyOf(const v1::Blob& blob) { return ToBlobKey(blob.hash()).value(); }

}  // namespace

bool BlobWindow::HasRoomFor(const v1::Call& call) const {
  if (unanswered_calls_ == 0) return true;
  // Equal blobs of one call count twice here, which errs on the safe side.
  uint64_t bytes = pinned_bytes_;
  for (const v1::Blob& blob : call.blobs()) {
    const auto found = held_.find(KeyOf(blob));
    if (found == held_.end() || found->second.pins == 0) bytes += WindowCharge(blob.size());
  }
  return bytes <= window_bytes_;
}

void BlobWindow::Admit(const v1::Call& call, Changes& changes) {
  changes.evictions.clear();
  changes.missing.clear();
  ++unanswered_calls_;
  for (const v1::Blob& blob : call.blobs()) {
    const auto [entry, is_new] = held_.try_emplace(KeyOf(blob));
    Held& held = entry->second;
    if (is_new) {
      held.charge = WindowCharge(blob.size());
      held.place = unpinned_.insert(unpinned_.end(), entry->first);
      held_bytes_ += held.charge;
      changes.missing.push_back(&blob);
    }
    if (held.pins++ == 0) {
      pinned_.splice(pinned_.end(), unpinned_, held.place);
      pinned_bytes_ += held.charge;
    }
  }
  while (held_bytes_ > window_bytes_ && !unpinned_.empty()) {
    held_bytes_ -= held_.extract(unpinned_.front()).mapped().charge;
    changes.evictions.push_back(unpinned_.front());
    unpinned_.pop_front();
  }
}

void BlobWindow::Release(const v1::Call& call) {
  --unanswered_calls_;
  for (const v1::Blob& blob : call.blobs()) {
    Held& held = held_.at(KeyOf(blob));
    if (--held.pins == 0) {
      unpinned_.splice(unpinned_.end(), pinned_, held.place);
      pinned_bytes_ -= held.charge;
    }
  }
}

}  // namespace opjudge
