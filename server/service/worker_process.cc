#include "server/service/worker_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

// Loading libtorch from a cold network file system is slow.
constexpr absl::Duration kStartTimeout = absl::Minutes(2);
// How often a busy worker is looked at.
constexpr std::chrono::milliseconds kWatchInterval{20};
// A replay that nobody waits for may end by itself, if that is quicker than a new process.
constexpr absl::Duration kGraceForEndedStream = absl::Milliseconds(500);
constexpr uint64_t kModestGrowthBytes = uint64_t{64} << 20;

std::vector<std::string> Command(const WorkerProcess::Options& options) {
  std::vector<std::string> command = {options.program,
                                      absl::StrCat(options.threads),
                                      absl::StrCat(options.memory_bytes),
                                      options.must_confine ? "1" : "0",
                                      absl::StrCat(options.gpu.value_or(-1)),
                                      absl::StrCat(options.min_gpu_bytes)};
  command.insert(command.end(), options.plugins.begin(), options.plugins.end());
  return command;
}

absl::Status DescribeExit(int status) {
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) == EX_NOPERM) return absl::PermissionDeniedError("cannot be confined");
    if (WEXITSTATUS(status) == EX_UNAVAILABLE) return absl::UnavailableError("cannot use its GPU");
    return absl::FailedPreconditionError(absl::StrCat("exited with status ", WEXITSTATUS(status)));
  }
  const int signal = WTERMSIG(status);
  const char* name = sigabbrev_np(signal);
  const bool from_outside =
      signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
  return {from_outside ? absl::StatusCode::kAborted : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("died of signal ", signal, name ? absl::StrCat(" (SIG", name, ")") : "")};
}

absl::Status TimedOut(absl::Duration timeout) {
  return absl::DeadlineExceededError(
      absl::StrCat("gave no answer within ", absl::FormatDuration(timeout)));
}

// A copy of the descriptor would let the worker write.
FileDescriptor OpenForReading(const SharedMemory& memory) {
  // A GPU's worker can open its descriptors anew through /proc, and Landlock overlooks this kind.
  // This fails only on another user's memory, which such a worker never gets.
  fchmod(memory.fd(), S_IRUSR);
  return FileDescriptor(
      open(absl::StrCat("/proc/self/fd/", memory.fd()).c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

absl::Status WorkContext::CheckIntact() const {
  if (closed) return absl::CancelledError("the stream has ended");
  if (ledger != nullptr && ledger->abandoned()) return absl::CancelledError(ledger->reason());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const Options& options,
                                                                    std::stop_token stop) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> worker,
                        Run(Command(options), options.memory_bytes, std::move(stop)));
  worker->ceiling_bytes_ = options.ceiling_bytes;
  worker->modest_bytes_ = worker->child_.ResidentBytes() + kModestGrowthBytes;
  return worker;
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Run(std::vector<std::string> command,
                                                                  uint64_t memory_bytes,
                                                                  std::stop_token stop) {
  std::unique_ptr<WorkerProcess> worker;
  try {
    worker.reset(new WorkerProcess(std::move(command), memory_bytes, Channel::SocketPair(),
                                   std::move(stop)));
  } catch (const std::system_error& error) {
    return absl::FailedPreconditionError(absl::StrCat("cannot be run (", error.what(), ")"));
  }
  const auto ready = worker->Receive(kStartTimeout, nullptr);
  if (ready.ok()) {
    worker->greeting_ = *ready;
    return worker;
  }
  const std::string_view output = absl::StripAsciiWhitespace(worker->child_.Output());
  if (output.empty()) return ready.status();
  if (absl::IsUnavailable(ready.status())) {
    // Libraries may have written lines before the worker's own.
    return absl::UnavailableError(output.substr(output.rfind('\n') + 1));
  }
  return absl::Status(ready.status().code(),
                      absl::StrCat(ready.status().message(), " (",
                                   absl::Utf8SafeCEscape(output.substr(0, 300)), ")"));
}

WorkerProcess::WorkerProcess(std::vector<std::string> command, uint64_t memory_bytes,
                             std::pair<FileDescriptor, FileDescriptor> sockets,
                             std::stop_token stop)
    : memory_bytes_(memory_bytes),
      child_(std::move(command), sockets.second.get()),
      channel_(std::move(sockets.first)),
      stop_(std::move(stop)) {}

absl::Status WorkerProcess::Judge(const std::shared_ptr<const WorkContext>& context,
                                  std::span<v1::Call* const>& calls, absl::Duration timeout,
                                  Batch& batch, Attempt attempt) {
  has_priority_ = attempt == Attempt::kWithPriority;
  const absl::Cleanup end_priority = [this] { has_priority_ = false; };
  auto* request = Arena::Create<v1::WorkRequest>(batch.arena.get());
  request->set_cpu_only(attempt != Attempt::kFirst);
  for (v1::Call* call : calls) request->mutable_calls()->UnsafeArenaAddAllocated(call);
  ABSL_RETURN_IF_ERROR(Ask(context, *request, timeout));

  const auto lacks_status = [](const v1::Verdict& verdict) {
    return verdict.status() == v1::STATUS_UNSPECIFIED || !v1::Status_IsValid(verdict.status());
  };
  while (!calls.empty()) {
    const absl::StatusOr<std::string_view> answer = Receive(timeout, context.get());
    if (!answer.ok()) return answer.status();
    auto* response = Arena::Create<v1::WorkResponse>(batch.arena.get());
    if (!response->ParseFromString(*answer) || response->verdicts().empty() ||
        response->verdicts_size() > std::ssize(calls) ||
        std::ranges::any_of(response->verdicts(), lacks_status)) {
      return Garbled();
    }
    if (response->attached_bytes() > 0) {
      const v1::Call& last = *calls[response->verdicts_size() - 1];
      if (response->attached_bytes() != SubstituteBytes(last)) return Garbled();
      Attachment substitute;
      ABSL_RETURN_IF_ERROR(
          ReceiveAttachment(*context, response->attached_bytes(), timeout, substitute));
      batch.substitutes.emplace_back(last.origin().sequence(), std::move(substitute));
    }
    if (response->gpu_calls() > 0) Counted().gpu_calls += response->gpu_calls();
    for (v1::Verdict& verdict : *response->mutable_verdicts()) {
      batch.AddVerdict(calls.front()->mutable_origin(), &verdict);
      calls = calls.subspan(1);
    }
  }
  return absl::OkStatus();
}

absl::Status WorkerProcess::Explain(const std::shared_ptr<const WorkContext>& context,
                                    const v1::Call& call, uint64_t max_bytes,
                                    absl::Duration timeout, v1::WorkResponse& response,
                                    Attachment& data) {
  v1::WorkRequest request;
  request.set_evidence_bytes(max_bytes);
  *request.add_calls() = call;
  ABSL_RETURN_IF_ERROR(Ask(context, request, timeout));
  ABSL_ASSIGN_OR_RETURN(const std::string_view answer, Receive(timeout, context.get()));
  if (!response.ParseFromString(answer) || response.attached_bytes() > max_bytes) return Garbled();
  return ReceiveAttachment(*context, response.attached_bytes(), timeout, data);
}

absl::Status WorkerProcess::Ask(const std::shared_ptr<const WorkContext>& context,
                                v1::WorkRequest& request, absl::Duration timeout) {
  NoteClosedMemories(request);
  FileDescriptor memory;
  if (mapped_.try_emplace(context->id, context).second) {
    memory = OpenForReading(*context->memory);
    if (!memory.valid()) {
      return Kill(absl::FailedPreconditionError(
          absl::StrCat("could not be given the tensors (", std::strerror(errno), ")")));
    }
  }
  request.set_memory(context->id);
  request.set_standard(context->standard);
  tidy_ = false;
  busy_since_ = absl::Now();
  return Send(request, memory.get(), timeout);
}

absl::Status WorkerProcess::ReceiveAttachment(const WorkContext& context, uint64_t bytes,
                                              absl::Duration timeout, Attachment& attachment) {
  std::string& received = attachment.bytes;
  received.reserve(bytes);
  while (received.size() < bytes) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view piece, Receive(timeout, &context));
    if (piece.empty() || piece.size() > bytes - received.size()) return Garbled();
    received += piece;
    attachment.claim.Resize(received.size());
  }
  return absl::OkStatus();
}

absl::Status WorkerProcess::Check() {
  checked_ = absl::Now();
  if (child_.ExitStatus()) return ExplainEnd();
  resident_.Resize(child_.ResidentBytes());
  if (resident_bytes() > memory_bytes_) {
    return Kill(absl::ResourceExhaustedError(
        absl::StrCat("took more than ", memory_bytes_ >> 20, " MiB of memory")));
  }
  const uint64_t claimed = has_priority_ ? resident_bytes() : MemoryClaim::total();
  if (resident_bytes() > modest_bytes_ && Counted().held_bytes + claimed > ceiling_bytes_) {
    return Kill(absl::OutOfRangeError("needed more memory than the server had left"));
  }
  return absl::OkStatus();
}

absl::Status WorkerProcess::Tidy(bool shrink) {
  v1::WorkRequest request;
  NoteClosedMemories(request);
  if (request.closed_memories().empty() && (tidy_ || !shrink)) return absl::OkStatus();
  tidy_ = true;
  return Send(request, -1, absl::FromChrono(kWatchInterval));
}

void WorkerProcess::NoteClosedMemories(v1::WorkRequest& request) {
  for (const auto& [id, known] : mapped_) {
    if (known.expired()) request.add_closed_memories(id);
  }
  for (const uint64_t id : request.closed_memories()) mapped_.erase(id);
}

absl::Status WorkerProcess::Send(const v1::WorkRequest& request, int descriptor,
                                 absl::Duration timeout) {
  std::ignore = request.SerializeToString(&request_bytes_);
  const std::stop_callback interrupt(stop_, [this] { channel_.Shutdown(); });
  // A frozen worker would block a request that is larger than the socket's buffer.
  const timeval limit = absl::ToTimeval(timeout);
  setsockopt(channel_.fd(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (channel_.Send(request_bytes_, descriptor)) return absl::OkStatus();
  return errno == EAGAIN ? Kill(TimedOut(timeout)) : ExplainEnd();
}

absl::StatusOr<std::string_view> WorkerProcess::Receive(absl::Duration timeout,
                                                        const WorkContext* context) {
  const std::stop_callback interrupt(stop_, [this] { channel_.Shutdown(); });
  // Counted and not read from a clock, so that time in which the server is frozen does not count.
  absl::Duration waited;
  while (true) {
    if (absl::Now() - checked_ >= absl::FromChrono(kWatchInterval)) {
      if (absl::Status status = Check(); !status.ok()) return status;
    }
    if (const auto message = channel_.Receive(kWatchInterval)) return *message;
    if (channel_.ended()) return ExplainEnd();
    waited += absl::FromChrono(kWatchInterval);
    if (waited > timeout) return Kill(TimedOut(timeout));
    if (context != nullptr && context->closed && busy_since_ + kGraceForEndedStream < absl::Now()) {
      return Kill(absl::CancelledError("was replaying for a stream that has ended"));
    }
  }
}

absl::Status WorkerProcess::ExplainEnd() {
  // The channel closes a moment before the process has an exit status.
  const absl::Time deadline = absl::Now() + absl::Seconds(5);
  while (!stop_.stop_requested()) {
    if (const std::optional<int> status = child_.ExitStatus()) return DescribeExit(*status);
    if (absl::Now() > deadline) return Kill(absl::FailedPreconditionError("closed its channel"));
    absl::SleepFor(absl::Milliseconds(1));
  }
  return Kill(absl::CancelledError("was stopped"));
}

absl::Status WorkerProcess::Kill(absl::Status reason) {
  // First, so that no other gives way while this one is dying.
  resident_.Resize(0);
  child_.Kill();
  return reason;
}

}  // namespace opjudge
