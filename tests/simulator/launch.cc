#include "tests/simulator/launch.h"

#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <cstring>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "tests/simulator/memory.h"
#include "tests/simulator/streams.h"

namespace opjudge::simulator {
namespace {

using torch::jit::Stack;

// Work may run on any thread, in the middle of anything.
class InsideDevice {
  const at::RecordFunctionGuard unobserved_{false};
  const c10::InferenceMode without_autograd_;
  const c10::impl::ForceDispatchKeyGuard keys_{
      c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset};
};

std::mutex faults_mutex;
std::set<std::string> faults;

at::Tensor LaidOutLike(const at::Tensor& model, c10::Storage storage) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), model.dtype());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  impl._set_conj(model.is_conj());
  impl._set_neg(model.is_neg());
  if (model.unsafeGetTensorImpl()->is_wrapped_number()) impl.set_wrapped_number(true);
  return tensor;
}

at::Tensor Zeros(const at::Tensor& model) {
  const std::size_t size = model.storage().nbytes();
  const c10::Storage storage(c10::Storage::use_byte_size_t(), size, c10::GetCPUAllocator(),
                             /*resizable=*/true);
  if (size != 0) std::memset(storage.mutable_data(), 0, size);
  return LaidOutLike(model, storage);
}

using TensorMap = std::function<at::Tensor(const at::Tensor&)>;

c10::IValue MapTensors(const c10::IValue& value, const TensorMap& map) {
  if (value.isTensor()) return value.toTensor().defined() ? map(value.toTensor()) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) list.push_back(MapTensors(item, map));
  return list;
}

Stack MapTensors(const Stack& values, const TensorMap& map) {
  Stack mapped;
  for (const c10::IValue& value : values) mapped.push_back(MapTensors(value, map));
  return mapped;
}

std::vector<at::Tensor> TensorsIn(const c10::IValue& value) {
  std::vector<at::Tensor> tensors;
  MapTensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

bool IsWritten(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// The argument that an in-place or `out` call returns.
std::size_t ArgumentReturnedAs(const c10::Argument& result, const c10::FunctionSchema& schema) {
  std::size_t index = 0;
  while (!IsWritten(schema.arguments().at(index)) ||
         *schema.arguments()[index].alias_info() != *result.alias_info()) {
    ++index;
  }
  return index;
}

void CopyTensors(const c10::IValue& from, const c10::IValue& to) {
  const std::vector<at::Tensor> sources = TensorsIn(from);
  const std::vector<at::Tensor> targets = TensorsIn(to);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    targets[index].copy_(sources.at(index));
  }
}

}  // namespace

at::Tensor HostView(const at::Tensor& tensor) {
  return LaidOutLike(tensor, tensor.is_cpu() ? tensor.storage() : Contents(tensor.storage()));
}

at::Tensor Staged(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  at::Tensor copy = Zeros(tensor);
  if (storage.nbytes() != 0) {
    std::memcpy(copy.storage().mutable_data(), storage.data(), storage.nbytes());
  }
  return copy;
}

void Launch(std::function<void()> work) {
  Enqueue([work = std::move(work)] {
    const InsideDevice inside;
    work();
  });
}

void LaunchKernel(const c10::OperatorHandle& op, Stack& stack, HostKernel kernel) {
  const c10::FunctionSchema& schema = op.schema();
  const Stack arguments = torch::jit::pop(stack, schema.arguments().size());
  const Stack stand_ins = MapTensors(arguments, [](const at::Tensor& tensor) {
    return tensor.is_cpu() ? Staged(tensor) : Zeros(tensor);
  });
  Stack layouts = stand_ins;
  {
    const InsideDevice inside;
    kernel(layouts);
  }

  Stack outputs;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (!IsWritten(schema.arguments()[index])) continue;
    outputs.push_back(arguments[index]);
    if (schema.arguments()[index].is_out() && arguments[index].isTensor()) {
      arguments[index].toTensor().resize_(stand_ins[index].toTensor().sizes());
    }
  }
  // None for a result that is one of the arguments.
  Stack fresh(layouts.size());
  for (std::size_t index = 0; index < layouts.size(); ++index) {
    if (const c10::Argument& result = schema.returns()[index]; IsWritten(result)) {
      stack.push_back(arguments[ArgumentReturnedAs(result, schema)]);
      continue;
    }
    fresh[index] = MapTensors(layouts[index], [](const at::Tensor& layout) {
      return at::empty_strided(layout.sizes(), layout.strides(),
                               layout.options().device(TheDevice()));
    });
    stack.push_back(fresh[index]);
    outputs.push_back(fresh[index]);
  }

  const Stack inputs = MapTensors(arguments, [](const at::Tensor& tensor) {
    return tensor.is_cpu() ? Staged(tensor) : HostView(tensor);
  });
  Launch([kernel = std::move(kernel), inputs, results = MapTensors(fresh, HostView)] {
    Stack values = inputs;
    kernel(values);
    for (std::size_t index = 0; index < results.size(); ++index) {
      CopyTensors(values[index], results[index]);
    }
  });
  for (const c10::IValue& output : outputs) {
    for (const at::Tensor& tensor : TensorsIn(output)) InjectFault(schema.name(), tensor);
  }
}

void SetFault(const std::string& op, bool faulty) {
  const std::lock_guard lock(faults_mutex);
  if (faulty) {
    faults.insert(op);
  } else {
    faults.erase(op);
  }
}

void InjectFault(const std::string& op, const at::Tensor& result) {
  const std::lock_guard lock(faults_mutex);
  if (!faults.contains(op) || !result.is_floating_point()) return;
  Launch([values = HostView(result)] { values.mul_(1.01); });
}

}  // namespace opjudge::simulator
