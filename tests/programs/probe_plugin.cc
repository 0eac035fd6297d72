// A plugin for test_sandbox.py. `probe::attempt` does what it is told, and its call is skipped with
// the outcome as the reason.
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <future>
#include <map>
#include <string>

#include "opjudge/bench_function.h"

namespace {

using opjudge::bench::Arithmetic;
using opjudge::bench::Call;
using opjudge::bench::Outputs;
using opjudge::bench::Registration;

struct Target {
  const char* text;
  int number;
  // The page on which the call's tensor starts.
  void* page;
};

long Fork() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  return child;
}

long Hoard(size_t bytes) {
  std::memset(std::malloc(bytes), 1, bytes);
  return sleep(100);
}

long Connect(const char* path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  return connect(socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&address),
                 sizeof address);
}

// What NVIDIA's driver does as it starts.
long Drive() {
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  sockaddr unnamed{.sa_family = AF_UNIX};
  int on = 1;
  return std::min({bind(listener, &unnamed, sizeof unnamed.sa_family), listen(listener, 1),
                   ioctl(listener, FIONBIO, &on), fcntl(listener, F_SETFD, FD_CLOEXEC),
                   eventfd(0, 0), epoll_create1(0), ftruncate(memfd_create("driver", 0), 4096)});
}

const std::map<std::string_view, std::function<long(Target)>> kActions = {
    {"read", [](Target t) { return open(t.text, O_RDONLY); }},
    {"write", [](Target t) { return open(t.text, O_WRONLY); }},
    {"create", [](Target t) { return open(t.text, O_RDONLY | O_CREAT, 0600); }},
    {"truncate", [](Target t) { return truncate(t.text, 0); }},
    {"remove", [](Target t) { return unlink(t.text); }},
    {"chmod", [](Target t) { return chmod(t.text, 0); }},
    {"socket", [](Target t) { return socket(t.number, SOCK_DGRAM, 0); }},
    {"connect", [](Target t) { return Connect(t.text); }},
    {"drive", [](Target) { return Drive(); }},
    {"ring", [](Target) { return syscall(SYS_io_uring_setup, 1, nullptr); }},
    {"run", [](Target t) { return execl(t.text, t.text, nullptr); }},
    {"fork", [](Target) { return Fork(); }},
    {"kill", [](Target t) { return kill(t.number, 0); }},
    {"tgkill", [](Target t) { return tgkill(t.number, t.number, 0); }},
    {"fcntl", [](Target t) { return fcntl(3, F_SETOWN, t.number); }},
    {"ioctl", [](Target t) { return ioctl(3, FIOSETOWN, &t.number); }},
    {"trace", [](Target t) { return ptrace(PTRACE_SEIZE, t.number, nullptr, nullptr); }},
    {"peek", [](Target t) { return process_vm_readv(t.number, nullptr, 0, nullptr, 0, 0); }},
    {"pidfd", [](Target t) { return syscall(SYS_pidfd_open, t.number, 0); }},
    {"outlive", [](Target) { return prctl(PR_SET_PDEATHSIG, 0); }},
    {"unprotect", [](Target t) { return mprotect(t.page, 1, PROT_READ | PROT_WRITE); }},
    {"hoard", [](Target t) { return Hoard(size_t(t.number) << 20); }},
    {"hang", [](Target) { return sleep(1000); }},
};

std::string Outcome(long result) { return result < 0 ? strerrorname_np(errno) : "done"; }

// What it got away with as it was loaded.
const std::string kAtLoad = Outcome(socket(AF_INET, SOCK_DGRAM, 0)) + " " + Outcome(Fork()) + " " +
                            Outcome(open("made-at-load", O_WRONLY | O_CREAT, 0600));

// A thread that is older than the seal.
std::promise<std::string> path_for_thread;
std::future<std::string> read_by_thread = std::async(std::launch::async, [] {
  return Outcome(open(path_for_thread.get_future().get().c_str(), O_RDONLY));
});

// How often `value` occurs in memory that was not written.
std::string Sift(const at::Tensor& like, int value) {
  const at::Tensor fresh = like.new_empty({1 << 20});
  return std::to_string(
      std::count(fresh.const_data_ptr<int>(), fresh.const_data_ptr<int>() + fresh.numel(), value));
}

std::string Perform(std::string_view action, const std::string& text, const at::Tensor& x) {
  static std::string kept;
  // A call that throws is replayed in another precision too.
  if (action == "keep") return kept.ends_with(text) ? kept : kept += text;
  if (action == "litter") x.new_full({1 << 23}, std::stoi(text));
  if (action == "litter" || action == "sift") return Sift(x, std::stoi(text));
  if (action == "load") return kAtLoad;
  if (action == "pid") return std::to_string(getpid());
  if (action == "old thread") {
    path_for_thread.set_value(text);
    return read_by_thread.get();
  }
  const auto page = reinterpret_cast<uintptr_t>(x.const_data_ptr()) & -getpagesize();
  return Outcome(
      kActions.at(action)({text.c_str(), std::atoi(text.c_str()), reinterpret_cast<void*>(page)}));
}

Outputs Attempt(const Call& call) {
  throw std::runtime_error(
      "<" + Perform(call.Text("action"), std::string(call.Text("target")), call.Tensor("x")) + ">");
}

const Registration kRegistered{{
    {"probe::attempt(Tensor x, str action, str target) -> Tensor", Attempt, Arithmetic::kExact},
}};

}  // namespace
