// opjudge-worker THREADS MEMORY_BYTES MUST_CONFINE GPU MIN_GPU_BYTES [PLUGIN...]: judges the calls
// that come on descriptor 3, until that channel ends. GPU is an index, or -1 for none.
//
// opjudge-worker count-gpus: sends their number there.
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
#include <vector>

#include "common/channel.h"
#include "common/shared_memory.h"
#include "common/upb.h"
#include "proto/opjudge/v1/local.upb.h"
#include "server/bench_functions/registry.h"
#include "server/replay/backend.h"
#include "server/replay/gpu.h"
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
constexpr size_t kPieceBytes = size_t{1} << 20;

struct Arguments {
  int threads = 0;
  uint64_t memory_bytes = 0;
  int must_confine = 1;
  c10::DeviceIndex gpu = -1;
  uint64_t min_gpu_bytes = 0;
  std::span<char*> plugins;
};

std::optional<Arguments> Parse(std::span<char*> words) {
  const auto read = [](std::string_view word, auto& number) {
    return std::from_chars(word.begin(), word.end(), number).ec == std::errc();
  };
  Arguments arguments;
  if (words.size() < 6 || !read(words[1], arguments.threads) ||
      !read(words[2], arguments.memory_bytes) || !read(words[3], arguments.must_confine) ||
      !read(words[4], arguments.gpu) || !read(words[5], arguments.min_gpu_bytes)) {
    return std::nullopt;
  }
  arguments.plugins = words.subspan(6);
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

void Enter(const Arguments& arguments, const auto& confine) {
  try {
    confine();
  } catch (const std::system_error& error) {
    if (arguments.must_confine != 0) Exit(EX_NOPERM, error.what());
  }
}

// Such errors are for the user as they stand.
auto Require(const auto& step) {
  try {
    return step();
  } catch (const std::exception& error) {
    Exit(EX_UNAVAILABLE, error.what());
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

  void Use(c10::Device gpu, uint64_t min_call_bytes) {
    gpu_.emplace(gpu, min_call_bytes, OpenMeter);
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
      // Its blobs are known by its address, which the next may get.
      if (gpu_) gpu_->Release();
    }
    const auto calls = Items(opjudge_v1_WorkRequest_calls, request);
    if (calls.empty()) {
      ReturnFreeMemory();
      if (gpu_) gpu_->Release();
      return;
    }
    const std::byte* memory = MemoryNamed(opjudge_v1_WorkRequest_memory(request));
    const std::string_view standard = View(opjudge_v1_WorkRequest_standard(request));
    if (const uint64_t bytes = opjudge_v1_WorkRequest_evidence_bytes(request); bytes > 0) {
      opjudge_v1_WorkResponse* response = opjudge_v1_WorkResponse_new(arena.ptr());
      return Send(response, judge_.Explain(*calls.front(), memory, bytes, response, arena.ptr()),
                  arena.ptr());
    }
    Gpu* gpu = gpu_ && !opjudge_v1_WorkRequest_cpu_only(request) ? &*gpu_ : nullptr;
    if (gpu != nullptr) judge_.Prefetch(*calls.front(), memory, standard, *gpu);
    for (auto call = calls.begin(); call != calls.end();) {
      const uint64_t acquitted = AcquittedByGpu();
      opjudge_v1_WorkResponse* response = opjudge_v1_WorkResponse_new(arena.ptr());
      const auto due = std::chrono::steady_clock::now() + kGatherTime;
      Verdict verdict;
      do {
        if (gpu != nullptr && call + 1 != calls.end())
          judge_.Prefetch(*call[1], memory, standard, *gpu);
        verdict = judge_.Decide(**call, memory, standard, gpu);
        Encode(verdict, opjudge_v1_WorkResponse_add_verdicts(response, arena.ptr()), arena.ptr());
      } while (++call != calls.end() && verdict.substitute.empty() &&
               std::chrono::steady_clock::now() < due);
      opjudge_v1_WorkResponse_set_gpu_calls(response, AcquittedByGpu() - acquitted);
      Send(response, verdict.substitute, arena.ptr());
    }
  }

  uint64_t AcquittedByGpu() const { return gpu_ ? gpu_->acquitted_calls() : 0; }

  const std::byte* MemoryNamed(uint64_t name) {
    std::shared_ptr<SharedMemory>& memory = memories_[name];
    if (!memory) memory = SharedMemory::Map(channel_.TakeDescriptor(), SharedMemory::Access::kRead);
    return memory->data();
  }

  void Send(opjudge_v1_WorkResponse* response, const std::vector<at::Tensor>& attachments,
            upb_Arena* arena) {
    uint64_t attached_bytes = 0;
    for (const at::Tensor& attachment : attachments) attached_bytes += attachment.nbytes();
    opjudge_v1_WorkResponse_set_attached_bytes(response, attached_bytes);
    size_t size = 0;
    const char* bytes = opjudge_v1_WorkResponse_serialize(response, arena, &size);
    if (bytes == nullptr) throw std::bad_alloc();
    Send({bytes, size});
    for (const at::Tensor& attachment : attachments) {
      const at::Tensor dense = attachment.contiguous();
      const std::string_view all(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
      for (size_t sent = 0; sent < all.size(); sent += kPieceBytes)
        Send(all.substr(sent, kPieceBytes));
    }
  }

  void Send(std::string_view message) {
    if (!channel_.Send(message)) throw std::runtime_error("the server has gone");
  }

  Channel channel_;
  bench::Registry bench_;
  Judge judge_;
  std::optional<Gpu> gpu_;
  std::unordered_map<uint64_t, std::shared_ptr<SharedMemory>> memories_;
};

// Unconfined, since the driver's first use may have to load its modules and create its devices.
[[noreturn]] void SendGpuCount() {
  const int count = Require([] { return CountGpus(LoadBackend()); });
  Channel channel{FileDescriptor(kChannelDescriptor)};
  // The front end takes an exit for a failure.
  if (channel.Send(std::to_string(count))) channel.Receive();
  Exit(0, "");
}

[[noreturn]] void RunOnGpu(const Arguments& arguments) {
  const c10::Device gpu(Require(LoadBackend), arguments.gpu);
  Enter(arguments, [&] { ConfineForGpu(arguments.plugins); });
  Worker worker(arguments.threads);
  const std::string complaint = worker.Load(arguments.plugins);
  Require([&] { worker.Use(gpu, arguments.min_gpu_bytes); });
  try {
    worker.Serve(complaint);
  } catch (const GpuFault& fault) {
    // Before any destructor meets the broken GPU.
    Exit(1, fault.what());
  }
  Exit(0, "");
}

[[noreturn]] void RunOnCpu(const Arguments& arguments) {
  Enter(arguments, [] { Confine(Confinement::kLoading); });
  Worker worker(arguments.threads);
  const std::string complaint = worker.Load(arguments.plugins);
  WarmUpLibtorch();
  // No byte from a client has arrived yet.
  Enter(arguments, [] { Confine(Confinement::kSealed); });
  worker.Serve(complaint);
  Exit(0, "");
}

}  // namespace
}  // namespace opjudge

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "count-gpus") opjudge::SendGpuCount();
  const auto arguments = opjudge::Parse({argv, argv + argc});
  if (!arguments) opjudge::Exit(2, "opjudge starts opjudge-worker; do not run it yourself\n");
  try {
    opjudge::SetUpProcess(arguments->memory_bytes);
    if (arguments->gpu >= 0) opjudge::RunOnGpu(*arguments);
    opjudge::RunOnCpu(*arguments);
  } catch (const std::exception& error) {
    opjudge::Exit(1, error.what());
  }
}
