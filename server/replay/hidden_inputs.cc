#include "server/replay/hidden_inputs.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/mkldnn_rnn_layer.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "common/layout.h"
#include "common/upb.h"

namespace opjudge {
namespace {

class NamedStack {
 public:
  NamedStack(const Invocation& call, torch::jit::Stack& stack) : call_(call), stack_(stack) {}

  c10::IValue& operator[](std::string_view name) const {
    return stack_[&call_.Argument(name) - call_.arguments().data()];
  }

 private:
  const Invocation& call_;
  torch::jit::Stack& stack_;
};

struct Window {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset;

  int64_t End() const {
    const auto span =
        sizes.size() == strides.size() ? SpannedElements(sizes, strides) : std::nullopt;
    int64_t end = 0;
    if (offset < 0 || !span || __builtin_add_overflow(offset, *span, &end)) {
      throw BindError("a view lies outside any storage");
    }
    return end;
  }

  at::Tensor In(const at::Tensor& storage) const {
    return storage.as_strided(sizes, strides, offset);
  }
};

// Puts `self` into a storage of its own, where it lay on the device.
void RebuildStorage(const Invocation& call, const NamedStack& stack) {
  const opjudge_v1_Tensor* layout = call.decoded.LayoutOf(call.Argument("self").toTensor());
  if (layout == nullptr) throw BindError("`self` has no layout");
  const at::Tensor values = stack["self"].toTensor();
  const auto strides = Items(opjudge_v1_Tensor_strides, layout);
  Window own{values.sizes().vec(),
             {strides.begin(), strides.end()},
             opjudge_v1_Tensor_storage_offset(layout)};
  Window view{stack["size"].toIntVector(), stack["stride"].toIntVector(),
              stack["storage_offset"].toOptional<int64_t>().value_or(own.offset)};
  const int64_t end = std::max(own.End(), view.End());
  const int64_t begin = std::min(own.offset, view.offset);
  own.offset -= begin;
  view.offset -= begin;

  const at::Tensor storage = values.new_zeros({end - begin});
  const at::Tensor positions = own.In(at::arange(storage.numel())).flatten();
  storage.index_put_({positions}, values.flatten());
  if (call.op.base_name == "as_strided_copy") {
    const at::Tensor known = storage.new_zeros(storage.sizes(), at::kBool);
    if (!view.In(known.index_fill_(0, positions, true)).all().item<bool>()) {
      throw std::runtime_error("it reads storage outside its argument's elements");
    }
  }
  stack["self"] = own.In(storage);
  stack["storage_offset"] = view.offset;
}

// Its format depends on the processor and the dtype, so the forward kernel runs again.
void RebuildWorkspace(const NamedStack& stack) {
  const auto tensor = [&](std::string_view name) { return stack[name].toTensor(); };
  // Without it the kernel keeps no workspace.
  const c10::AutoGradMode with_gradients(true);
  stack["workspace"] = std::get<3>(at::mkldnn_rnn_layer(
      tensor("input"), tensor("weight1"), tensor("weight2"), tensor("weight3"), tensor("weight4"),
      tensor("hx_"), tensor("cx_tmp"), stack["reverse"].toBool(),
      stack["batch_sizes"].toIntVector(), stack["mode"].toInt(), stack["hidden_size"].toInt(),
      stack["num_layers"].toInt(), stack["has_biases"].toBool(), stack["bidirectional"].toBool(),
      stack["batch_first"].toBool(), stack["train"].toBool()));
}

}  // namespace

void RebuildHiddenInputs(const Invocation& call, torch::jit::Stack& stack) {
  if (call.op.base_name.starts_with("as_strided")) RebuildStorage(call, {call, stack});
  if (call.op.base_name == "mkldnn_rnn_layer_backward") RebuildWorkspace({call, stack});
}

}  // namespace opjudge
