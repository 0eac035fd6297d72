#include "client/capture/draws.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/Tensor.h>

#include <algorithm>
#include <exception>
#include <mutex>

#include "client/capture/fork.h"
#include "common/aten/plain_dispatch.h"
#include "xxhash.h"

namespace opjudge {
namespace {

constexpr std::size_t kDrawsOfKind = 4;
constexpr std::size_t kMaxKinds = 1 << 14;

uint64_t StateOf(at::Generator generator) {
  const PlainDispatch plain;
  const std::scoped_lock lock(generator.mutex());
  // The CPU's state also holds what does not decide the draws, such as the seed's upper half.
  if (auto* cpu = dynamic_cast<at::CPUGeneratorImpl*>(generator.unsafeGetGeneratorImpl())) {
    at::mt19937 engine = cpu->engine();
    const uint64_t next = engine();
    return next << 32 | engine();
  }
  const at::Tensor state = generator.get_state();
  return XXH3_64bits(state.const_data_ptr(), state.nbytes());
}

}  // namespace

std::vector<at::Generator> GeneratorsOf(c10::ArrayRef<const c10::IValue> arguments,
                                        c10::Device device) {
  const auto* given = std::ranges::find_if(arguments, &c10::IValue::isGenerator);
  if (given != arguments.end()) return {given->toGenerator()};
  std::vector<at::Generator> generators = {at::globalContext().defaultGenerator(device)};
  // A young backend draws on the CPU.
  if (!device.is_cpu()) generators.push_back(at::globalContext().defaultGenerator(c10::kCPU));
  return generators;
}

GeneratorWatch::GeneratorWatch(c10::ArrayRef<const c10::IValue> arguments, c10::Device device) {
  try {
    generators_ = GeneratorsOf(arguments, device);
    for (const at::Generator& generator : generators_) states_.push_back(StateOf(generator));
  } catch (const std::exception&) {
    generators_.clear();
  }
}

std::optional<Draw> GeneratorWatch::Finish() const {
  for (std::size_t index = 0; index < generators_.size(); ++index) {
    if (StateOf(generators_[index]) != states_[index]) return Draw{states_[index], true};
  }
  return generators_.empty() ? std::nullopt : std::optional(Draw{states_.front(), false});
}

DrawHistory::Fingerprint DrawHistory::FingerprintOf(std::string_view op,
                                                    std::span<const std::byte> values) {
  return {XXH3_64bits_withSeed(op.data(), op.size(), values.size()),
          XXH3_64bits(values.data(), values.size())};
}

std::optional<Draw> DrawHistory::FindTwin(const Fingerprint& fingerprint) const {
  const auto lock = LockAgainstFork();
  const auto kind = draws_.find(fingerprint.kind);
  if (kind == draws_.end()) return std::nullopt;
  for (const auto& [values, draw] : kind->second) {
    if (values == fingerprint.values) return draw;
  }
  return std::nullopt;
}

void DrawHistory::Add(const Fingerprint& fingerprint, const Draw& draw) {
  const auto lock = LockAgainstFork();
  if (draws_.size() > kMaxKinds) draws_.clear();
  auto& latest_first = draws_[fingerprint.kind];
  latest_first.emplace_front(fingerprint.values, draw);
  if (latest_first.size() > kDrawsOfKind) latest_first.pop_back();
}

}  // namespace opjudge
