// Speaks the worker's protocol without libtorch. The operator's name says what to do:
//
//   crash, hang, slow          just that
//   crash unless on the CPU    as a GPU's fault would
//   killed:FOLDER              dies of SIGKILL if it can remove a file from there
//   await FILE                 lasts until the file exists
//   hoard and await FILE       the same, with 128 MiB in hand
//   count                      gives the number of calls so far as its reason
//   unread                     gives no reason and no output
//   unknown status             gives that
//
// Otherwise a verdict is a pass. Its reason is the `Fingerprint` of the blobs, and its one output's
// shape is {the first blob's offset, the memory's allocated bytes, the worker's pid}.
#include <signal.h>
#include <sys/mman.h>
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

#include "absl/strings/strip.h"
#include "common/channel.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/local.pb.h"
#include "server/service/test_util/fingerprint.h"

namespace opjudge {
namespace {

void ActOut(std::string_view op) {
  if (op == "crash") {
    // A sanitizer's handler would turn the signal into an exit status.
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  }
  if (op == "hang") pause();
  if (op == "slow") std::this_thread::sleep_for(std::chrono::milliseconds(3));
  if (absl::ConsumePrefix(&op, "killed:")) {
    for (const auto& file : std::filesystem::directory_iterator(op)) {
      if (std::filesystem::remove(file)) raise(SIGKILL);
    }
  }
  if (absl::ConsumePrefix(&op, "hoard and ")) {
    constexpr size_t kBytes = size_t{128} << 20;
    void* hoard = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    ActOut(op);
    munmap(hoard, kBytes);
  } else if (absl::ConsumePrefix(&op, "await ")) {
    while (!std::filesystem::exists(op)) usleep(1000);
  }
}

void Judge(const v1::Call& call, const SharedMemory& memory, v1::Verdict& verdict) {
  const std::string_view op = call.origin().op();
  ActOut(op);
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
