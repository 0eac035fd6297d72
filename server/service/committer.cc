#include "server/service/committer.h"

#include <utility>
#include <vector>

namespace opjudge {

Committer::Committer(Sink& sink) : sink_(sink), thread_([this] { CommitGroups(); }) {}

Committer::~Committer() { waiting_.Close(); }

void Committer::Commit(Sink::ClientKey client, Batch batch, std::shared_ptr<Outbox> outbox) {
  waiting_.Put({client, std::move(batch), std::move(outbox)});
}

void Committer::CommitGroups() {
  std::vector<Sink::Entry> entries;
  while (true) {
    std::vector<Item> group = waiting_.TakeAll();
    if (group.empty()) return;
    entries.clear();
    for (const Item& item : group) {
      for (const v1::Verdict* verdict : item.batch.verdicts) {
        entries.push_back({item.client, verdict});
      }
    }
    const absl::Status stored = sink_.Append(entries);
    for (Item& item : group) {
      if (stored.ok()) {
        item.outbox->Put(std::move(item.batch));
      } else {
        item.outbox->Put(stored);
      }
    }
  }
}

}  // namespace opjudge
