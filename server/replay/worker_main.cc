// opjudge-worker THREADS [PLUGIN...]: judges the calls that come on descriptor 3, until that
// channel ends.
#include <malloc.h>
#include <sys/resource.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/channel.h"
#include "common/shared_memory.h"
#include "common/upb.h"
#include "proto/opjudge/v1/local.upb.h"
#include "server/bench_functions/registry.h"
#include "server/replay/judge.h"
#include "server/replay/verdict.h"
#include "upb/mem/arena.hpp"

namespace opjudge {
namespace {

constexpr int kChannelDescriptor = 3;

void SetUpProcess() {
  // Kernels crash on arguments that they do not expect, and a dump would hold the user's tensors.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Faulting in fresh pages for every large tensor costs more than most replays.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 16 << 20);
}

class Worker {
 public:
  explicit Worker(int threads)
      : channel_(FileDescriptor(kChannelDescriptor)), judge_(threads, bench_) {}

  void Serve(std::span<char*> plugins) {
    std::string complaint;
    for (const char* plugin : plugins) {
      try {
        bench_.LoadPlugin(plugin);
      } catch (const std::exception& error) {
        complaint = error.what();
      }
    }
    if (!channel_.Send(complaint)) return;
    while (const auto message = channel_.Receive()) {
      upb::Arena arena;
      if (!channel_.Send(Answer(*message, arena.ptr()))) return;
    }
  }

 private:
  std::string_view Answer(std::string_view message, upb_Arena* arena) {
    const opjudge_v1_WorkRequest* request = opjudge_v1_WorkRequest_parse_ex(
        message.data(), message.size(), nullptr, kUpb_DecodeOption_AliasString, arena);
    if (request == nullptr) throw std::runtime_error("a request is malformed");
    if (FileDescriptor file = channel_.TakeDescriptor(); file.valid()) {
      memories_[opjudge_v1_WorkRequest_memory(request)] =
          SharedMemory::Map(std::move(file), SharedMemory::Access::kRead);
    }

    opjudge_v1_WorkResponse* response = opjudge_v1_WorkResponse_new(arena);
    for (const opjudge_v1_Call* call : Items(opjudge_v1_WorkRequest_calls, request)) {
      const auto memory = memories_.find(opjudge_v1_WorkRequest_memory(request));
      if (memory == memories_.end()) throw std::runtime_error("a request names no known memory");
      Encode(judge_.Decide(*call, memory->second->data(),
                           View(opjudge_v1_WorkRequest_standard(request))),
             opjudge_v1_WorkResponse_add_verdicts(response, arena), arena);
    }
    for (const uint64_t closed : Items(opjudge_v1_WorkRequest_closed_memories, request)) {
      memories_.erase(closed);
    }

    size_t size = 0;
    const char* bytes = opjudge_v1_WorkResponse_serialize(response, arena, &size);
    if (bytes == nullptr) throw std::bad_alloc();
    return {bytes, size};
  }

  Channel channel_;
  bench::Registry bench_;
  Judge judge_;
  std::unordered_map<uint64_t, std::shared_ptr<SharedMemory>> memories_;
};

}  // namespace
}  // namespace opjudge

int main(int argc, char** argv) {
  int threads = 0;
  if (argc >= 2) std::from_chars(argv[1], argv[1] + std::strlen(argv[1]), threads);
  if (threads < 1) {
    std::fputs(
        "usage: opjudge-worker THREADS [PLUGIN...] (opjudge starts it; do not run it yourself)\n",
        stderr);
    return 2;
  }
  opjudge::SetUpProcess();
  try {
    opjudge::Worker(threads).Serve({argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "opjudge-worker: %s\n", error.what());
    std::_Exit(1);
  }
  // There is nothing to flush, and libtorch's destructors take a while.
  std::_Exit(0);
}
