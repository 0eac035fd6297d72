#include "server/replay/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>

#include "server/replay/seccomp_filter.h"

namespace opjudge {
namespace {

void AllowMemory(Filter& filter) {
  filter.Allow({SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mprotect), SCMP_SYS(mremap),
                SCMP_SYS(munmap), SCMP_SYS(get_mempolicy)});
  // With the advice from here on, root could poison pages that other processes share.
  filter.AllowIf(SCMP_SYS(madvise), {{2, SCMP_CMP_LT, MADV_HWPOISON}});
}

void AllowThreads(Filter& filter) {
  filter.AllowIf(SCMP_SYS(clone), {HasBits(0, CLONE_THREAD, CLONE_THREAD)});
  // A filter cannot see its flags. The C library falls back to `clone`.
  filter.Fail(SCMP_SYS(clone3), ENOSYS);
  filter.Allow({SCMP_SYS(exit), SCMP_SYS(exit_group), SCMP_SYS(futex), SCMP_SYS(membarrier),
                SCMP_SYS(rseq), SCMP_SYS(set_robust_list), SCMP_SYS(sched_yield),
                SCMP_SYS(sched_getaffinity), SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep)});
  filter.AllowIf(SCMP_SYS(sched_setaffinity), {Is(0, 0)});
}

void AllowOwnSignals(Filter& filter) {
  filter.Allow({SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
                SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall)});
  filter.AllowIf(SCMP_SYS(tgkill), {Is(0, getpid())});
}

void AllowQuestions(Filter& filter) {
  filter.Allow({SCMP_SYS(clock_getres), SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday),
                SCMP_SYS(getcpu), SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getuid),
                SCMP_SYS(geteuid), SCMP_SYS(getrandom), SCMP_SYS(getrusage), SCMP_SYS(sysinfo),
                SCMP_SYS(times), SCMP_SYS(uname)});
  filter.AllowIf(SCMP_SYS(prlimit64), {Is(0, 0), Is(2, 0)});
  // Kernels ask through this for the use of AMX.
  filter.Allow({SCMP_SYS(arch_prctl)});
}

void AllowOpenDescriptors(Filter& filter) {
  filter.Allow({SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(recvmsg),
                SCMP_SYS(sendmsg), SCMP_SYS(close), SCMP_SYS(fstat)});
  // What some C libraries make of `fstat`.
  filter.AllowIf(SCMP_SYS(newfstatat), {Is(3, AT_EMPTY_PATH)});
}

void AllowLoading(Filter& filter) {
  constexpr scmp_datum_t kWriting = O_ACCMODE | O_CREAT | O_TRUNC;
  filter.AllowIf(SCMP_SYS(open), {HasBits(1, kWriting, O_RDONLY)});
  filter.AllowIf(SCMP_SYS(openat), {HasBits(2, kWriting, O_RDONLY)});
  filter.Allow({SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(getcwd), SCMP_SYS(getdents64),
                SCMP_SYS(lseek), SCMP_SYS(lstat), SCMP_SYS(newfstatat), SCMP_SYS(pread64),
                SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(stat), SCMP_SYS(statx)});
  // A further filter can only take away.
  filter.Allow({SCMP_SYS(seccomp)});
  filter.AllowIf(SCMP_SYS(prctl), {Is(0, PR_SET_NO_NEW_PRIVS)});
}

}  // namespace

void Confine(Confinement confinement) {
  Filter filter(SCMP_ACT_ERRNO(EPERM));
  AllowMemory(filter);
  AllowThreads(filter);
  AllowOwnSignals(filter);
  AllowQuestions(filter);
  AllowOpenDescriptors(filter);
  if (confinement == Confinement::kLoading) AllowLoading(filter);
  filter.Load();
}

}  // namespace opjudge
