// opjudge-worker THREADS MEMORY_BYTES MUST_CONFINE [PLUGIN...]: judges the calls that come on
// descriptor 3, until that channel ends.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sysexits.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>

#include "common/channel.h"
#include "common/shared_memory.h"
#include "common/upb.h"
#include "proto/opjudge/v1/local.upb.h"
#include "server/bench_functions/registry.h"
#include "server/replay/judge.h"
#include "server/replay/sandbox.h"
#include "server/replay/tensor_memory.h"
#include "server/replay/verdict.h"
#include "server/replay/warm_up.h"
#include "upb/mem/arena.hpp"

namespace opjudge {
namespace {

constexpr int kChannelDescriptor = 3;
// Of the memory limit, this much is left for what is not a tensor.
constexpr uint64_t kReservedBytes = uint64_t{256} << 20;
// Verdicts wait no longer than this for others, so the front end can time each call.
constexpr std::chrono::milliseconds kGatherTime{10};

struct Arguments {
  int threads = 0;
  uint64_t memory_bytes = 0;
  int must_confine = 1;
  std::span<char*> plugins;
};

std::optional<Arguments> Parse(std::span<char*> words) {
  const auto read = [](std::string_view word, auto& number) {
    return std::from_chars(word.begin(), word.end(), number).ec == std::errc();
  };
  Arguments arguments;
  if (words.size() < 4 || !read(words[1], arguments.threads) ||
      !read(words[2], arguments.memory_bytes) || !read(words[3], arguments.must_confine)) {
    return std::nullopt;
  }
  arguments.plugins = words.subspan(4);
  return arguments;
}

// There is nothing to flush, and libtorch's destructors take a while.
[[noreturn]] void Exit(int status, const char* reason) {
  std::fputs(reason, stderr);
  std::_Exit(status);
}

void SetUpProcess(uint64_t memory_bytes) {
  // If the server has died already, the channel has ended.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // Kernels crash on arguments that they do not expect, and a dump would hold the user's tensors.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  LimitTensorMemory(memory_bytes - std::min(kReservedBytes, memory_bytes / 2));
}

void Enter(Confinement confinement, const Arguments& arguments) {
  try {
    Confine(confinement);
  } catch (const std::system_error& error) {
    if (arguments.must_confine != 0) Exit(EX_NOPERM, error.what());
  }
}

class Worker {
 public:
  explicit Worker(int threads)
      : channel_(FileDescriptor(kChannelDescriptor)), judge_(threads, bench_) {}

  // Returns what is wrong with one of them, if anything.
  std::string Load(std::span<char*> plugins) {
    std::string complaint;
    for (const char* plugin : plugins) {
      try {
        bench_.LoadPlugin(plugin);
      } catch (const std::exception& error) {
        complaint = error.what();
      }
    }
    return complaint;
  }

  void Serve(std::string_view complaint) {
    if (!channel_.Send(complaint)) return;
    while (const auto message = channel_.Receive()) Answer(*message);
  }

 private:
  void Answer(std::string_view message) {
    upb::Arena arena;
    const opjudge_v1_WorkRequest* request = opjudge_v1_WorkRequest_parse_ex(
        message.data(), message.size(), nullptr, kUpb_DecodeOption_AliasString, arena.ptr());
    if (request == nullptr) throw std::runtime_error("a request is malformed");
    for (const uint64_t closed : Items(opjudge_v1_WorkRequest_closed_memories, request)) {
      memories_.erase(closed);
    }
    const auto calls = Items(opjudge_v1_WorkRequest_calls, request);
    if (calls.empty()) {
      ReturnFreeMemory();
      return;
    }
    const std::byte* memory = MemoryNamed(opjudge_v1_WorkRequest_memory(request));
    for (auto call = calls.begin(); call != calls.end();) {
      opjudge_v1_WorkResponse* response = opjudge_v1_WorkResponse_new(arena.ptr());
      const auto due = std::chrono::steady_clock::now() + kGatherTime;
      do {
        Encode(judge_.Decide(**call, memory, View(opjudge_v1_WorkRequest_standard(request))),
               opjudge_v1_WorkResponse_add_verdicts(response, arena.ptr()), arena.ptr());
      } while (++call != calls.end() && std::chrono::steady_clock::now() < due);
      Send(response, arena.ptr());
    }
  }

  const std::byte* MemoryNamed(uint64_t name) {
    std::shared_ptr<SharedMemory>& memory = memories_[name];
    if (!memory) memory = SharedMemory::Map(channel_.TakeDescriptor(), SharedMemory::Access::kRead);
    return memory->data();
  }

  void Send(const opjudge_v1_WorkResponse* response, upb_Arena* arena) {
    size_t size = 0;
    const char* bytes = opjudge_v1_WorkResponse_serialize(response, arena, &size);
    if (bytes == nullptr) throw std::bad_alloc();
    if (!channel_.Send({bytes, size})) throw std::runtime_error("the server has gone");
  }

  Channel channel_;
  bench::Registry bench_;
  Judge judge_;
  std::unordered_map<uint64_t, std::shared_ptr<SharedMemory>> memories_;
};

[[noreturn]] void Run(const Arguments& arguments) {
  SetUpProcess(arguments.memory_bytes);
  Enter(Confinement::kLoading, arguments);
  Worker worker(arguments.threads);
  const std::string complaint = worker.Load(arguments.plugins);
  WarmUpLibtorch();
  // No byte from a client has arrived yet.
  Enter(Confinement::kSealed, arguments);
  worker.Serve(complaint);
  Exit(0, "");
}

}  // namespace
}  // namespace opjudge

int main(int argc, char** argv) {
  const auto arguments = opjudge::Parse({argv, argv + argc});
  if (!arguments) opjudge::Exit(2, "opjudge starts opjudge-worker; do not run it yourself\n");
  try {
    opjudge::Run(*arguments);
  } catch (const std::exception& error) {
    opjudge::Exit(1, error.what());
  }
}
