#include "server/service/worker_process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/opjudge/v1/local.pb.h"

namespace opjudge {
namespace {

constexpr int kChannelDescriptor = 3;
// Loading libtorch from a cold network file system is slow.
constexpr absl::Duration kStartTimeout = absl::Minutes(2);

// Returns an error number.
int Spawn(std::string program, std::vector<std::string> plugins, int threads, int socket,
          pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, kChannelDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  // In a process group of its own, the worker does not get the terminal's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::string thread_count = std::to_string(threads);
  std::vector<char*> arguments = {program.data(), thread_count.data()};
  for (std::string& plugin : plugins) arguments.push_back(plugin.data());
  arguments.push_back(nullptr);
  const int error =
      posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

std::string DescribeSignal(int signal) {
  static constexpr std::pair<int, std::string_view> kNames[] = {
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},
      {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"},
  };
  for (const auto& [number, name] : kNames) {
    if (number == signal) return absl::StrCat("signal ", signal, " (", name, ")");
  }
  return absl::StrCat("signal ", signal, " (", strsignal(signal), ")");
}

absl::Status TimedOut(absl::Duration timeout) {
  return absl::DeadlineExceededError(
      absl::StrCat("gave no answer within ", absl::FormatDuration(timeout)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(
    const std::string& program, const std::vector<std::string>& plugins, int threads,
    std::stop_token stop) {
  std::unique_ptr<WorkerProcess> worker;
  try {
    auto [ours, theirs] = Channel::SocketPair();
    pid_t pid = 0;
    if (const int error = Spawn(program, plugins, threads, theirs.get(), pid)) {
      throw std::system_error(error, std::generic_category());
    }
    worker.reset(new WorkerProcess(pid, std::move(ours), std::move(stop)));
  } catch (const std::system_error& error) {
    return absl::FailedPreconditionError(absl::StrCat("cannot be run (", error.what(), ")"));
  }
  const auto ready = worker->Receive(kStartTimeout);
  if (!ready.ok()) return ready.status();
  worker->complaint_ = *ready;
  return worker;
}

absl::Status CheckPlugin(const std::string& program, const std::string& plugin) {
  const auto worker = WorkerProcess::Start(program, {plugin}, /*threads=*/1, {});
  if (worker.ok() && (*worker)->complaint().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the plugin ", plugin, " ",
      worker.ok() ? (*worker)->complaint()
                  : absl::StrCat("did not load: its worker ", worker.status().message(),
                                 "; check what it does at start-up")));
}

WorkerProcess::WorkerProcess(pid_t pid, FileDescriptor socket, std::stop_token stop)
    : pid_(pid), channel_(std::move(socket)), stop_(std::move(stop)) {}

WorkerProcess::~WorkerProcess() { Kill(); }

absl::Status WorkerProcess::Judge(const std::shared_ptr<const WorkContext>& context,
                                  std::span<v1::Call* const> calls, absl::Duration timeout,
                                  Batch& batch) {
  auto* request = Arena::Create<v1::WorkRequest>(batch.arena.get());
  for (const auto& [id, known] : mapped_) {
    if (known.expired()) request->add_closed_memories(id);
  }
  for (const uint64_t id : request->closed_memories()) mapped_.erase(id);
  const bool is_new = mapped_.try_emplace(context->id, context).second;
  request->set_memory(context->id);
  request->set_standard(context->standard);
  for (v1::Call* call : calls) request->mutable_calls()->UnsafeArenaAddAllocated(call);
  std::ignore = request->SerializeToString(&request_bytes_);

  absl::Status sent = Send(request_bytes_, is_new ? context->memory->fd() : -1, timeout);
  if (!sent.ok()) return sent;
  const absl::StatusOr<std::string_view> answer = Receive(timeout);
  if (!answer.ok()) return answer.status();

  auto* response = Arena::Create<v1::WorkResponse>(batch.arena.get());
  const auto lacks_status = [](const v1::Verdict& verdict) {
    return verdict.status() == v1::STATUS_UNSPECIFIED;
  };
  if (!response->ParseFromString(*answer) ||
      response->verdicts_size() != static_cast<int>(calls.size()) ||
      std::ranges::any_of(response->verdicts(), lacks_status)) {
    Kill();
    return absl::FailedPreconditionError("gave a garbled answer");
  }
  for (int i = 0; i < response->verdicts_size(); ++i) {
    batch.AddVerdict(calls[i]->mutable_origin(), response->mutable_verdicts(i));
  }
  return absl::OkStatus();
}

absl::Status WorkerProcess::Send(std::string_view request, int descriptor, absl::Duration timeout) {
  const std::stop_callback interrupt(stop_, [this] { channel_.Shutdown(); });
  // A frozen worker would block a request that is larger than the socket's buffer.
  const timeval limit = absl::ToTimeval(timeout);
  setsockopt(channel_.fd(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  const absl::Time deadline = absl::Now() + timeout;
  if (channel_.Send(request, descriptor)) return absl::OkStatus();
  if (absl::Now() < deadline) return ExplainEnd();
  Kill();
  return TimedOut(timeout);
}

absl::StatusOr<std::string_view> WorkerProcess::Receive(absl::Duration timeout) {
  const std::stop_callback interrupt(stop_, [this] { channel_.Shutdown(); });
  if (const auto message = channel_.Receive(absl::ToChronoMilliseconds(timeout))) return *message;
  if (channel_.ended()) return ExplainEnd();
  Kill();
  return TimedOut(timeout);
}

absl::Status WorkerProcess::ExplainEnd() {
  // The channel closes a moment before the process has an exit status.
  const absl::Time deadline = absl::Now() + absl::Seconds(5);
  while (!stop_.stop_requested() && absl::Now() < deadline) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      pid_ = 0;
      if (WIFSIGNALED(status)) {
        return absl::AbortedError(absl::StrCat("died of ", DescribeSignal(WTERMSIG(status))));
      }
      return absl::FailedPreconditionError(
          absl::StrCat("exited with status ", WEXITSTATUS(status)));
    }
    absl::SleepFor(absl::Milliseconds(1));
  }
  Kill();
  return stop_.stop_requested() ? absl::CancelledError("was stopped")
                                : absl::FailedPreconditionError("closed its channel");
}

void WorkerProcess::Kill() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
}

}  // namespace opjudge
