#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/service/batch.h"
#include "server/service/mailbox.h"
#include "server/sink/sink.h"

namespace opjudge {

// Where a stream learns that verdicts are stored, or why they never will be.
using Outbox = Mailbox<absl::StatusOr<Batch>>;

// Group commit: whatever arrives from all streams during one transaction goes into the next.
class Committer {
 public:
  explicit Committer(Sink& sink);
  // Stores what is still waiting.
  ~Committer();

  // Returns at once. Safe from any thread.
  void Commit(Sink::ClientKey client, Batch batch, std::shared_ptr<Outbox> outbox);

  // Counts a failed write, and logs when writes begin or cease to fail. Safe from any thread.
  void NoteWrite(const absl::Status& written);

 private:
  struct Item {
    Sink::ClientKey client;
    Batch batch;
    std::shared_ptr<Outbox> outbox;
  };

  void CommitGroups();
  void CommitGroup(std::span<Item> group);

  Sink& sink_;
  Mailbox<Item> waiting_;
  std::vector<Sink::Entry> entries_;
  std::mutex mutex_;  // guards `failure_`
  std::string failure_;
  std::jthread thread_;
};

}  // namespace opjudge
