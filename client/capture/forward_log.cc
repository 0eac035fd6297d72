#include "client/capture/forward_log.h"

#include <algorithm>
#include <iterator>

namespace opjudge {

void ForwardLog::Note(uint64_t thread, uint64_t next_node, const Site* site) {
  Thread& log = threads_[thread];
  log.last_use = ++uses_;
  if (threads_.size() > max_threads_) {
    threads_.erase(std::ranges::min_element(
        threads_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  std::deque<Entry>& entries = log.entries;
  if (!entries.empty() && entries.back().first_node >= next_node) entries.pop_back();
  if (entries.empty() || entries.back().site != site) entries.push_back({next_node, site});
  if (entries.size() > max_entries_) entries.pop_front();
}

const Site* ForwardLog::Find(uint64_t thread, uint64_t node) const {
  const auto log = threads_.find(thread);
  if (log == threads_.end()) return nullptr;
  const std::deque<Entry>& entries = log->second.entries;
  const auto later = std::ranges::upper_bound(entries, node, {}, &Entry::first_node);
  return later == entries.begin() ? nullptr : std::prev(later)->site;
}

}  // namespace opjudge
