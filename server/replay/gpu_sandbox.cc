// What a GPU's driver asks of the system differs by release. So this denies what could harm others,
// where sandbox.cc allows what is known to be needed.
#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <iterator>
#include <set>
#include <system_error>

#include "common/file_descriptor.h"
#include "server/replay/sandbox.h"
#include "server/replay/seccomp_filter.h"

namespace opjudge {
namespace {

using std::filesystem::path;

constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kReadAndWrite = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE;

int Checked(long result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return static_cast<int>(result);
}

class Paths {
 public:
  Paths() {
    // All that the first Landlock knows. The filter covers truncation.
    const landlock_ruleset_attr handled{.handled_access_fs =
                                            (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    rules_ = FileDescriptor(
        Checked(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0), "Landlock"));
  }

  // Does nothing if there is no such path.
  void Allow(const path& place, uint64_t access) {
    const FileDescriptor opened(open(place.c_str(), O_PATH | O_CLOEXEC));
    if (!opened.valid()) return;
    if (!std::filesystem::is_directory(place)) access &= ~LANDLOCK_ACCESS_FS_READ_DIR;
    const landlock_path_beneath_attr rule{.allowed_access = access, .parent_fd = opened.get()};
    Checked(syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
            "Landlock");
    // A rule holds for an inode, and /proc makes a new one for a name that nothing keeps open.
    if (place.native().starts_with("/proc/")) Checked(dup(opened.get()), "dup");
  }

  void Enforce() {
    Checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    Checked(syscall(SYS_landlock_restrict_self, rules_.get(), 0), "Landlock");
  }

 private:
  FileDescriptor rules_;
};

// cuBLAS, cuDNN and the driver load more parts from beside themselves as they need them.
std::set<path> LibraryFolders() {
  std::set<path> folders;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        std::error_code ignored;
        if (const path file = library->dlpi_name; file.is_absolute()) {
          static_cast<std::set<path>*>(found)->insert(
              {file.parent_path(), std::filesystem::canonical(file, ignored).parent_path()});
        }
        return 0;
      },
      &folders);
  return folders;
}

void ConfinePaths(std::span<char*> plugins) {
  Paths paths;
  for (const path& folder : LibraryFolders()) paths.Allow(folder, kRead);
  for (const char* plugin : plugins) paths.Allow(plugin, LANDLOCK_ACCESS_FS_READ_FILE);
  for (const char* place :
       {"/dev/random", "/dev/urandom", "/etc/ld.so.cache", "/proc/cpuinfo", "/proc/devices",
        "/proc/driver", "/proc/filesystems", "/proc/meminfo", "/proc/modules", "/proc/self",
        "/proc/stat", "/proc/sys/kernel", "/proc/sys/vm", "/proc/version", "/sys"}) {
    paths.Allow(place, kRead);
  }
  // The driver gives up if it cannot name its threads.
  for (const char* place : {"/dev/dxg", "/dev/null", "/dev/zero", "/proc/self/task"}) {
    paths.Allow(place, kReadAndWrite);
  }
  for (const path& device : std::filesystem::directory_iterator("/dev")) {
    if (device.filename().native().starts_with("nvidia")) paths.Allow(device, kReadAndWrite);
  }
  paths.Enforce();
}

// Root keeps only its right to read past file modes, for the libraries of other users.
void DropCapabilities() {
  __user_cap_header_struct self{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  Checked(syscall(SYS_capget, &self, sets.data()), "capget");
  const uint32_t kept = sets[0].effective & 1U << CAP_DAC_READ_SEARCH;
  sets = {{{.effective = kept, .permitted = kept}}};
  Checked(syscall(SYS_capset, &self, sets.data()), "capset");
}

// The kernel ignores the upper half of an `int`.
scmp_arg_cmp IsInt(unsigned argument, scmp_datum_t value) {
  return HasBits(argument, UINT32_MAX, value);
}

void DenyOtherProcesses(Filter& filter) {
  filter.Deny({SCMP_SYS(execve), SCMP_SYS(execveat), SCMP_SYS(fork), SCMP_SYS(vfork),
               SCMP_SYS(unshare), SCMP_SYS(setns), SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv),
               SCMP_SYS(process_vm_writev), SCMP_SYS(kcmp), SCMP_SYS(kill), SCMP_SYS(tkill),
               SCMP_SYS(rt_sigqueueinfo), SCMP_SYS(rt_tgsigqueueinfo)});
  filter.DenyIf(SCMP_SYS(clone), {HasBits(0, CLONE_THREAD, 0)});
  filter.DenyIf(SCMP_SYS(tgkill), {IsNot(0, getpid())});
  filter.DenyIf(SCMP_SYS(prlimit64), {IsNot(0, 0)});
  filter.DenyIf(SCMP_SYS(prctl), {IsInt(0, PR_SET_PDEATHSIG)});
  // These have a descriptor send signals, or type on a terminal.
  for (const int command : {F_SETOWN, F_SETOWN_EX})
    filter.DenyIf(SCMP_SYS(fcntl), {IsInt(1, command)});
  for (const int command : {FIOSETOWN, SIOCSPGRP, TIOCSTI}) {
    filter.DenyIf(SCMP_SYS(ioctl), {IsInt(1, command)});
  }
}

// The driver listens on a local socket, and looks for the daemon that shares a GPU.
void DenyPeers(Filter& filter) {
  constexpr scmp_datum_t kTypeBits = 0xF;
  for (const int call : {SCMP_SYS(socket), SCMP_SYS(socketpair)}) {
    filter.DenyIf(call, {IsNot(0, AF_UNIX)});
    // These reach a peer without connecting.
    for (const int type : {SOCK_DGRAM, SOCK_RAW})
      filter.DenyIf(call, {HasBits(1, kTypeBits, type)});
  }
  filter.Fail(SCMP_SYS(connect), ENOENT);
  filter.Deny({SCMP_SYS(accept), SCMP_SYS(accept4), SCMP_SYS(shmget), SCMP_SYS(shmat),
               SCMP_SYS(shmctl), SCMP_SYS(msgget), SCMP_SYS(msgsnd), SCMP_SYS(msgrcv),
               SCMP_SYS(msgctl), SCMP_SYS(semget), SCMP_SYS(semop), SCMP_SYS(semtimedop),
               SCMP_SYS(semctl), SCMP_SYS(mq_open), SCMP_SYS(mq_unlink)});
}

// Landlock does not see these.
void DenyChangingFiles(Filter& filter) {
  filter.Deny({SCMP_SYS(truncate), SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat),
               SCMP_SYS(chown), SCMP_SYS(fchown), SCMP_SYS(lchown), SCMP_SYS(fchownat),
               SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr), SCMP_SYS(removexattr),
               SCMP_SYS(lremovexattr), SCMP_SYS(fremovexattr), SCMP_SYS(utime), SCMP_SYS(utimes),
               SCMP_SYS(futimesat), SCMP_SYS(utimensat), SCMP_SYS(open_by_handle_at)});
  // Truncation, in the two modes that ask for no right to write.
  for (const int mode : {O_RDONLY, O_ACCMODE}) {
    filter.DenyIf(SCMP_SYS(open), {HasBits(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
    filter.DenyIf(SCMP_SYS(openat), {HasBits(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
  }
}

void DenyKernelServices(Filter& filter) {
  filter.Deny({SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(keyctl), SCMP_SYS(bpf),
               SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd), SCMP_SYS(syslog)});
  // Calls since Linux 5.1 have one number on all processors, and libraries can do without them.
  // This hides io_uring, pidfds, clone3 and whatever comes next.
  constexpr int kFirstRecentCall = 424;
  constexpr int kEndOfRecentCalls = 640;
  for (int call = kFirstRecentCall; call < kEndOfRecentCalls; ++call) filter.Fail(call, ENOSYS);
}

}  // namespace

void ConfineForGpu(std::span<char*> plugins) {
  // The first two steps bind only this thread and those that it starts.
  if (std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")) != 1) {
    throw std::system_error(EBUSY, std::generic_category(), "a library has started a thread");
  }
  ConfinePaths(plugins);
  DropCapabilities();
  Filter filter(SCMP_ACT_ALLOW);
  DenyOtherProcesses(filter);
  DenyPeers(filter);
  DenyChangingFiles(filter);
  DenyKernelServices(filter);
  filter.Load();
}

}  // namespace opjudge
