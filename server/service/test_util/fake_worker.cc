// Speaks the worker's protocol without libtorch. The operator's name says what to do: "crash",
// "hang", "slow", "killed:FOLDER" (dies of SIGKILL if it can remove a file from there), or else
// nothing. Every verdict is a pass. Its reason is the `Fingerprint` of the blobs, and its one
// output's shape is {the first blob's offset, the memory's allocated bytes, the worker's pid}.
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "common/channel.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/local.pb.h"
#include "server/service/test_util/fingerprint.h"

namespace opjudge {
namespace {

void Judge(const v1::Call& call, const SharedMemory& memory, v1::Verdict& verdict) {
  if (call.origin().op() == "crash") {
    // A sanitizer's handler would turn the signal into an exit status.
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  }
  if (call.origin().op() == "hang") pause();
  if (call.origin().op() == "slow") std::this_thread::sleep_for(std::chrono::milliseconds(3));
  if (const std::string_view op = call.origin().op(); op.starts_with("killed:")) {
    for (const auto& file : std::filesystem::directory_iterator(op.substr(op.find(':') + 1))) {
      if (std::filesystem::remove(file)) raise(SIGKILL);
    }
  }

  // "await FILE" lasts until the file exists; "count" gives the number of calls so far as its
  // reason; "unread" gives no reason.
  const std::string op(call.origin().op());
  while (op.starts_with("await ") && access(op.substr(6).c_str(), F_OK) != 0) usleep(1000);
  static int calls = 0;
  if (++calls; op == "count") verdict.set_reason(std::to_string(calls));

  verdict.set_status(op == "unknown status" ? static_cast<v1::Status>(99) : v1::STATUS_PASS);
  if (op == "unread") return;
  for (const v1::Blob& blob : call.blobs()) {
    verdict.mutable_reason()->append(
        Fingerprint({reinterpret_cast<const char*>(memory.data() + blob.offset()), blob.size()}));
  }
  struct stat file{};
  fstat(memory.fd(), &file);
  v1::Output* output = verdict.add_outputs();
  output->add_shape(call.blobs().empty() ? 0 : static_cast<int64_t>(call.blobs(0).offset()));
  output->add_shape(file.st_blocks * 512);
  output->add_shape(getpid());
}

int Serve() {
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  Channel channel(FileDescriptor{3});
  channel.Send("");
  std::map<uint64_t, std::shared_ptr<SharedMemory>> memories;
  while (const auto message = channel.Receive()) {
    v1::WorkRequest request;
    if (!request.ParseFromString(*message)) return 1;
    for (const uint64_t closed : request.closed_memories()) memories.erase(closed);
    if (request.calls().empty()) continue;
    std::shared_ptr<SharedMemory>& memory = memories[request.memory()];
    if (!memory) memory = SharedMemory::Map(channel.TakeDescriptor(), SharedMemory::Access::kRead);
    v1::WorkResponse response;
    for (const v1::Call& call : request.calls()) {
      if (call.origin().op() == "crash unless on the CPU" && !request.cpu_only()) raise(SIGSEGV);
      Judge(call, *memory, *response.add_verdicts());
      if (call.origin().op() != "slow") continue;
      channel.Send(response.SerializeAsString());
      response.Clear();
    }
    if (!response.verdicts().empty()) channel.Send(response.SerializeAsString());
  }
  return 0;
}

}  // namespace
}  // namespace opjudge

int main() { return opjudge::Serve(); }
