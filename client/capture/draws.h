// Notes what the server needs to tell a stuck generator from one that was seeded again.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/ivalue.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace opjudge {

// Draw of call.proto.
struct Draw {
  uint64_t state = 0;
  bool advanced = false;
  uint64_t sequence = 0;
};

// Those that a call may draw from. Throws if the device does not show its own.
std::vector<at::Generator> GeneratorsOf(c10::ArrayRef<const c10::IValue> arguments,
                                        c10::Device device);

// Watches the generators that a random call may use, from before it to after it.
class GeneratorWatch {
 public:
  GeneratorWatch(c10::ArrayRef<const c10::IValue> arguments, c10::Device device);

  // Empty if a generator does not show its state.
  std::optional<Draw> Finish() const;

 private:
  std::vector<at::Generator> generators_;
  std::vector<uint64_t> states_;
};

// Remembers the last few draws of each operator and size. More would find twins by chance, since
// some kernels seed themselves with 31 bits. Safe to call from many threads.
class DrawHistory {
 public:
  struct Fingerprint {
    uint64_t kind;
    uint64_t values;
  };

  static Fingerprint FingerprintOf(std::string_view op, std::span<const std::byte> values);

  std::optional<Draw> FindTwin(const Fingerprint& fingerprint) const;
  void Add(const Fingerprint& fingerprint, const Draw& draw);

 private:
  std::unordered_map<uint64_t, std::deque<std::pair<uint64_t, Draw>>> draws_;
};

}  // namespace opjudge
