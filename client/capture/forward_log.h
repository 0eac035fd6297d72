// Remembers which site made each autograd node, so that a backward call can name it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "client/capture/site.h"

namespace opjudge {

// Autograd numbers the nodes of each thread in the order of their making, so it is enough to note
// the number at which the site changes. Not thread-safe.
class ForwardLog {
 public:
  // Needs LockAgainstFork.
  static ForwardLog& OfProcess();

  // The thread's nodes from `next_node` on belong to `site`.
  void Note(uint64_t thread, uint64_t next_node, const Site* site);

  // Nodes were made unseen, so no thread's last site reaches any further.
  void NoteGap();

  // Null if it is not known.
  const Site* Find(uint64_t thread, uint64_t node) const;

 private:
  struct Entry {
    uint64_t first_node;
    const Site* site;
  };
  struct Thread {
    void Note(uint64_t next_node, const Site* site);

    std::deque<Entry> entries;
    uint64_t last_noted = 0;
    uint64_t last_use = 0;
  };

  uint64_t uses_ = 0;
  std::map<uint64_t, Thread> threads_;
};

}  // namespace opjudge
