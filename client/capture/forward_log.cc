#include "client/capture/forward_log.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

namespace opjudge {
namespace {

// Past these, the oldest are forgotten.
constexpr std::size_t kMaxEntriesOfThread = std::size_t{1} << 20;
constexpr std::size_t kMaxThreads = 256;

}  // namespace

ForwardLog& ForwardLog::OfProcess() {
  static auto* const kLog = new ForwardLog;
  return *kLog;
}

void ForwardLog::Thread::Note(uint64_t next_node, const Site* site) {
  last_noted = next_node;
  if (!entries.empty() && entries.back().first_node >= next_node) entries.pop_back();
  if (entries.empty() || entries.back().site != site) entries.push_back({next_node, site});
}

void ForwardLog::Note(uint64_t thread, uint64_t next_node, const Site* site) {
  Thread& log = threads_[thread];
  log.last_use = ++uses_;
  if (threads_.size() > kMaxThreads) {
    threads_.erase(std::ranges::min_element(
        threads_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  log.Note(next_node, site);
  while (log.entries.size() > kMaxEntriesOfThread) log.entries.pop_front();
}

void ForwardLog::NoteGap() {
  for (auto& [thread, log] : threads_) log.Note(log.last_noted, nullptr);
}

const Site* ForwardLog::Find(uint64_t thread, uint64_t node) const {
  const auto log = threads_.find(thread);
  if (log == threads_.end()) return nullptr;
  const std::deque<Entry>& entries = log->second.entries;
  // Each entry has a node at least, so a recent node lies near the end of a long log.
  const uint64_t age = log->second.last_noted - std::min(node, log->second.last_noted);
  const auto reach = static_cast<std::ptrdiff_t>(std::min<uint64_t>(age, entries.size()));
  const auto later =
      std::ranges::upper_bound(entries.end() - reach, entries.end(), node, {}, &Entry::first_node);
  return later == entries.begin() ? nullptr : std::prev(later)->site;
}

}  // namespace opjudge
