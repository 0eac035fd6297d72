#include "server/service/committer.h"

#include <utility>
#include <vector>

#include "server/service/telemetry.h"

namespace opjudge {

Committer::Committer(Sink& sink) : sink_(sink), thread_([this] { CommitGroups(); }) {}

Committer::~Committer() { waiting_.Close(); }

void Committer::Commit(Sink::ClientKey client, Batch batch, std::shared_ptr<Outbox> outbox) {
  waiting_.Put({client, std::move(batch), std::move(outbox)});
}

void Committer::CommitGroups() {
  for (std::vector<Item> group; !(group = waiting_.TakeAll()).empty(); group.clear())
    CommitGroup(group);
}

void Committer::CommitGroup(std::span<Item> group) {
  entries_.clear();
  for (const Item& item : group) {
    for (v1::Verdict* verdict : item.batch.verdicts) entries_.push_back({item.client, verdict});
  }
  const absl::Status stored = sink_.Append(entries_);
  if (!absl::IsNotFound(stored)) {
    NoteWrite(stored);
  } else if (group.size() > 1) {
    // One client's run has been deleted, which must not cost the others their verdicts.
    for (Item& item : group) CommitGroup({&item, 1});
    return;
  }
  for (const Sink::Entry& entry : entries_) {
    if (stored.ok() && entry.is_new) ++Counted().verdicts.at(entry.verdict->status());
  }
  for (Item& item : group) {
    if (stored.ok()) {
      item.outbox->Put(std::move(item.batch));
    } else {
      item.outbox->Put(stored);
    }
  }
}

void Committer::NoteWrite(const absl::Status& written) {
  if (!written.ok()) ++Counted().store_failures;
  std::lock_guard lock(mutex_);
  if (failure_ == written.message()) return;
  failure_ = written.message();
  if (written.ok()) return Log("store-recovered");
  Log("store-failed", {{"error", failure_}});
}

}  // namespace opjudge
