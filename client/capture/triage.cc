#include "client/capture/triage.h"

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>
#include <array>

namespace opjudge {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

// Their handlers unwrap the arguments and call the dispatcher anew.
constexpr auto kRewritingKeys = std::to_array({
    DispatchKey::Python,
    DispatchKey::PreDispatch,
    DispatchKey::Functionalize,
    DispatchKey::Batched,
    DispatchKey::FuncTorchBatched,
    DispatchKey::FuncTorchGradWrapper,
    DispatchKey::FuncTorchDynamicLayerFrontMode,
    DispatchKey::FuncTorchDynamicLayerBackMode,
});

struct Operands {
  DispatchKeySet keys;
  c10::Device device = c10::kCPU;
  bool requires_grad = false;

  void Add(const c10::IValue& value) {
    if (value.isTensor()) {
      const at::Tensor& tensor = value.toTensor();
      if (!tensor.defined()) return;
      keys = keys | tensor.key_set();
      // A subclass may answer this in Python, and its call comes again without it.
      if (!tensor.key_set().has(DispatchKey::Python) && !tensor.is_cpu()) device = tensor.device();
      // A wrapper's own flag says nothing of the tensor inside it.
      requires_grad = requires_grad || tensor.requires_grad() ||
                      tensor.key_set().has_any(c10::functorch_transforms_ks);
    } else if (value.isList()) {
      for (const c10::IValue& item : value.toListRef()) Add(item);
    } else if (value.isDevice()) {
      if (!value.toDevice().is_cpu()) device = value.toDevice();
      keys = keys.add(c10::computeDispatchKey(c10::kFloat, c10::kStrided, value.toDevice()));
    }
  }
};

bool AwaitsAutocast(const c10::OperatorHandle& op, DispatchKeySet keys) {
  if ((keys & c10::autocast_dispatch_keyset).empty()) return false;
  for (const DispatchKey key : keys& c10::autocast_dispatch_keyset) {
    if (op.hasKernelForDispatchKey(key)) return true;
  }
  return false;
}

bool HasGenericKernel(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
         op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutogradNonFunctional);
}

bool IsComposite(const c10::OperatorHandle& op, DispatchKey backend) {
  return op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd) &&
         !op.hasKernelForDispatchKey(backend) && !HasGenericKernel(op);
}

}  // namespace

Triage TriageCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments) {
  // A factory without a device makes a CPU tensor. Any other backend outranks this one.
  Operands operands{DispatchKeySet(DispatchKey::CPU)};
  for (const c10::IValue& argument : arguments) operands.Add(argument);
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  const DispatchKeySet keys = (operands.keys | local.included_) - local.excluded_;
  const DispatchKey backend =
      (keys & (c10::backend_functionality_keys | DispatchKeySet(DispatchKey::NestedTensor)))
          .highestPriorityTypeId();

  Triage::Route route = Triage::Route::kKernel;
  if (keys.has_backend(c10::BackendComponent::MetaBit)) return {};
  const bool rewritten =
      std::ranges::any_of(kRewritingKeys, [&](DispatchKey key) { return keys.has(key); });
  if (rewritten || IsComposite(op.handle, backend) || AwaitsAutocast(op.handle, keys)) {
    route = Triage::Route::kDescend;
  } else if (op.kind == Operator::Kind::kNoValues) {
    route = Triage::Route::kIgnore;
  }
  return {route, operands.requires_grad && c10::GradMode::is_enabled(), rewritten, backend,
          operands.device};
}

Provider ProviderOf(const Operator& op, DispatchKey backend) {
  if (op.handle.hasKernelForDispatchKey(backend)) return Provider::kBackend;
  return HasGenericKernel(op.handle) ? Provider::kGeneric : Provider::kFallback;
}

}  // namespace opjudge
