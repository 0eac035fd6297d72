#include "server/service/worker_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

using std::filesystem::path;

// A group is bound by the limits of those above it too.
uint64_t Lower(uint64_t bytes, const path& mount, const path& group, std::string_view file) {
  for (path folder = group.relative_path();; folder = folder.parent_path()) {
    // Without a limit, the file says "max".
    if (uint64_t limit = 0; std::ifstream(mount / folder / file) >> limit) {
      bytes = std::min(bytes, limit);
    }
    if (folder.empty()) return bytes;
  }
}

}  // namespace

uint64_t AvailableMemory(const path& root) {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // The hierarchy's number, its controllers (none in version 2), and the group.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty()) bytes = Lower(bytes, root / "sys/fs/cgroup", fields[2], "memory.max");
    if (fields[1] == "memory") {
      bytes = Lower(bytes, root / "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes");
    }
  }
  return bytes;
}

uint64_t DefaultWorkerMemory(const path& root) {
  return std::max(AvailableMemory(root) / 4 * 3, kMinWorkerMemory);
}

}  // namespace opjudge
