#include "server/replay/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <memory>
#include <new>
#include <system_error>

namespace opjudge {
namespace {

void Check(int result) {
  if (result < 0) throw std::system_error(-result, std::generic_category(), "seccomp");
}

scmp_arg_cmp Is(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_EQ, value}; }

scmp_arg_cmp HasBits(unsigned argument, scmp_datum_t mask, scmp_datum_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}

class Filter {
 public:
  Filter() {
    if (!context_) throw std::bad_alloc();
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_NNP, 1));
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
    // Before Linux 5.16, a filter would otherwise turn on a mitigation that slows arithmetic. Those
    // that refuse this attribute have no such mitigation.
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
  }

  void Allow(std::initializer_list<int> calls) {
    for (const int call : calls) AllowIf(call, {});
  }

  void AllowIf(int call, std::initializer_list<scmp_arg_cmp> conditions) {
    Check(seccomp_rule_add_array(context_.get(), SCMP_ACT_ALLOW, call, conditions.size(),
                                 conditions.begin()));
  }

  void Hide(int call) { Check(seccomp_rule_add(context_.get(), SCMP_ACT_ERRNO(ENOSYS), call, 0)); }

  void Load() { Check(seccomp_load(context_.get())); }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                             &seccomp_release};
};

void AllowMemory(Filter& filter) {
  filter.Allow({SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mprotect), SCMP_SYS(mremap),
                SCMP_SYS(munmap), SCMP_SYS(get_mempolicy)});
  // With the advice from here on, root could poison pages that other processes share.
  filter.AllowIf(SCMP_SYS(madvise), {{2, SCMP_CMP_LT, MADV_HWPOISON}});
}

void AllowThreads(Filter& filter) {
  filter.AllowIf(SCMP_SYS(clone), {HasBits(0, CLONE_THREAD, CLONE_THREAD)});
  // A filter cannot see its flags. The C library falls back to `clone`.
  filter.Hide(SCMP_SYS(clone3));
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
  Filter filter;
  AllowMemory(filter);
  AllowThreads(filter);
  AllowOwnSignals(filter);
  AllowQuestions(filter);
  AllowOpenDescriptors(filter);
  if (confinement == Confinement::kLoading) AllowLoading(filter);
  filter.Load();
}

}  // namespace opjudge
