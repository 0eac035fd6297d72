#include "client/capture/operators.h"

#include <c10/util/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>
#include <unordered_map>

#include "common/aten/mutation.h"

namespace opjudge {
namespace {

constexpr auto kCollectiveNamespaces = std::to_array<std::string_view>({
    "_c10d_functional",
    "_c10d_functional_autograd",
    "_dtensor",
    "c10d",
    "c10d_functional",
    "symm_mem",
});

constexpr auto kBookkeepingNamespaces =
    std::to_array<std::string_view>({"debug_mode_ops", "prim", "profiler", "streams"});

// PyTorch's own wrappers of a few aten calls, which are judged in their place.
constexpr auto kWrappers = std::to_array<std::string_view>({
    "fsdp::all_gather_copy_in",
    "fsdp::chunk_cat",
    "fsdp::copy_",
    "fsdp::set_",
    "fsdp::split_with_sizes_copy",
    "inductor::accumulate_grad_",
});

// These compute no values, although neither schema nor tags say so.
constexpr auto kNoValues = std::to_array<std::string_view>({
    "aten::_efficientzerotensor",
    "aten::_empty_affine_quantized",
    "aten::_empty_per_channel_affine_quantized",
    "aten::_fused_sdp_choice",
    "aten::_has_same_storage_numel",
    "aten::_lazy_clone",
    "aten::_nnz",
    "aten::_resize_output_",
    "aten::_unsafe_view",
    "aten::_use_cudnn_ctc_loss",
    "aten::dense_dim",
    "aten::empty",
    "aten::empty_like",
    "aten::empty_permuted",
    "aten::empty_strided",
    "aten::is_coalesced",
    "aten::is_pinned",
    "aten::is_same_size",
    "aten::is_set_to",
    "aten::lift",
    "aten::new_empty",
    "aten::new_empty_strided",
    "aten::record_stream",
    "aten::resize_",
    "aten::resize_as_",
    "aten::set_",
    "aten::sparse_dim",
    "aten::unsafe_split",
    "aten::unsafe_split_with_sizes",
    "inductor::_alloc_from_pool",
    "inductor::_reinterpret_tensor",
    "inductor::resize_storage_bytes_",
});

bool Contains(const auto& names, std::string_view name) {
  return std::ranges::contains(names, name);
}

bool IsView(const c10::Argument& result) {
  return result.alias_info() != nullptr && !result.alias_info()->isWrite();
}

Operator::Kind KindOf(const c10::OperatorHandle& handle, bool mutates) {
  const c10::FunctionSchema& schema = handle.schema();
  const std::string_view space = schema.operator_name().getNamespace().value_or("");
  if (Contains(kCollectiveNamespaces, space)) return Operator::Kind::kCollective;
  const bool no_values = Contains(kBookkeepingNamespaces, space) ||
                         Contains(kNoValues, schema.name()) || Contains(kWrappers, schema.name()) ||
                         handle.hasTag(at::Tag::inplace_view) ||
                         (!mutates && std::ranges::all_of(schema.returns(), IsView));
  return no_values ? Operator::Kind::kNoValues : Operator::Kind::kComputes;
}

std::shared_ptr<const Operator> Describe(const c10::OperatorHandle& handle) {
  const c10::FunctionSchema& schema = handle.schema();
  std::vector<std::size_t> mutated;
  for (std::size_t index = 0; index < schema.arguments().size(); ++index) {
    if (IsMutated(schema, index)) mutated.push_back(index);
  }
  const Operator::Kind kind = KindOf(handle, !mutated.empty());
  return std::make_shared<Operator>(
      Operator{.handle = handle,
               .name = c10::toString(schema.operator_name()),
               .schema = c10::toString(schema),
               .kind = kind,
               .is_aten = schema.name().starts_with("aten::"),
               .is_tagged_random = handle.hasTag(at::Tag::nondeterministic_seeded),
               .mutated = std::move(mutated),
               .non_blocking = schema.argumentIndexWithName("non_blocking")});
}

// A library that is unloaded takes its operators' handles with it.
class DeregistrationCounter final : public c10::OpRegistrationListener {
 public:
  void onOperatorRegistered(const c10::OperatorHandle& /*handle*/) override {}
  void onOperatorDeregistered(const c10::OperatorHandle& /*handle*/) override { ++count; }

  static inline std::atomic<uint64_t> count = 0;
};

// Never removed, since the dispatcher may be gone before this library is.
[[maybe_unused]] const auto* const kListening =
    new c10::RegistrationHandleRAII(c10::Dispatcher::singleton().addRegistrationListener(
        std::make_unique<DeregistrationCounter>()));

struct Cache {
  std::unordered_map<c10::OperatorName, std::shared_ptr<const Operator>> by_name;
  // By the address of the name in the dispatcher's own schema, which each overload has.
  ska::flat_hash_map<const char*, std::shared_ptr<const Operator>> by_address;
  uint64_t deregistrations = 0;
};

Cache& ThreadsCache() {
  thread_local Cache cache;
  if (const uint64_t now = DeregistrationCounter::count; now != cache.deregistrations) {
    cache = {.deregistrations = now};
  }
  return cache;
}

}  // namespace

std::shared_ptr<const Operator> FindOperator(const c10::OperatorName& name) {
  auto& cache = ThreadsCache().by_name;
  if (const auto found = cache.find(name); found != cache.end()) return found->second;
  const auto handle = c10::Dispatcher::singleton().findSchema(name);
  return handle ? cache[name] = Describe(*handle) : nullptr;
}

std::shared_ptr<const Operator> FindOperator(const at::RecordFunction& event) {
  auto& cache = ThreadsCache().by_address;
  const char* address = event.name();
  if (const auto found = cache.find(address); found != cache.end()) return found->second;
  const std::optional<c10::OperatorName> name = event.operator_name();
  std::shared_ptr<const Operator> op = name ? FindOperator(*name) : nullptr;
  if (op != nullptr && op->handle.schema().name().c_str() == address) cache[address] = op;
  return op;
}

}  // namespace opjudge
