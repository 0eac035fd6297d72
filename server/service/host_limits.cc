#include "server/service/host_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

using std::filesystem::path;

// The file of this name in our group and in each above it, whose limits bind it too. Version 2 has
// no `controller`. Without a limit, such a file begins with "max".
std::vector<path> GroupFiles(const path& root, std::string_view controller, std::string_view name) {
  std::vector<path> files;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // The hierarchy's number, its controllers, and the group.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || fields[1] != controller) continue;
    for (path group = path(fields[2]).relative_path();; group = group.parent_path()) {
      files.push_back(root / "sys/fs/cgroup" / controller / group / name);
      if (group.empty()) break;
    }
  }
  return files;
}

}  // namespace

uint64_t AvailableMemory(const path& root) {
  uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const std::vector<path>& files :
       {GroupFiles(root, "", "memory.max"), GroupFiles(root, "memory", "memory.limit_in_bytes")}) {
    for (const path& file : files) {
      if (uint64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

int AvailableCores(const path& root) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  for (const path& file : GroupFiles(root, "", "cpu.max")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (std::ifstream(file) >> quota >> period && period > 0) {
      cores = std::min(cores, (quota + period - 1) / period);
    }
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

}  // namespace opjudge
