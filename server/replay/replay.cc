#include "server/replay/replay.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cfloat>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "common/aten/dtype.h"
#include "common/layout.h"
#include "common/upb.h"
#include "server/replay/failure.h"
#include "server/replay/hidden_inputs.h"

namespace opjudge {
namespace {

using c10::IValue;

// A warning is about the user's arguments, and the user's own process has already shown it.
class SilentWarnings : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// Tensors travel apart. Where a written one overlapped another on the device, the kernel saw its
// own writes, so one replay puts them back into one buffer.
class Aliases {
 public:
  explicit Aliases(const Invocation& call) {
    if (call.inputs.size() < 2 || !std::ranges::contains(call.op.mutates, true)) return;
    std::vector<Extent> extents = ExtentsOf(call);
    std::ranges::sort(extents, {}, [](const Extent& extent) {
      return std::tuple(extent.storage, extent.tensor->scalar_type(), extent.begin);
    });
    for (auto first = extents.begin(); first != extents.end();) {
      int64_t end = first->end;
      auto last = first + 1;
      for (; last != extents.end() && last->storage == first->storage && last->begin < end &&
             last->tensor->scalar_type() == first->tensor->scalar_type();
           ++last) {
        end = std::max(end, last->end);
      }
      if (last - first > 1 && std::any_of(first, last, [](const Extent& e) { return e.written; })) {
        for (auto member = first; member != last; ++member) {
          places_[member->tensor->unsafeGetTensorImpl()] = {buffers_.size(), member->layout,
                                                            member->begin - first->begin};
        }
        buffers_.push_back({end - first->begin});
      }
      first = last;
    }
  }

  // A view that holds `values` where `original` lay. Undefined if that overlapped nothing.
  at::Tensor Place(const at::Tensor& original, const at::Tensor& values) {
    const auto found = places_.find(original.unsafeGetTensorImpl());
    if (found == places_.end()) return {};
    const Location& place = found->second;
    Buffer& buffer = buffers_[place.buffer];
    if (!buffer.tensor.defined()) buffer.tensor = values.new_empty({buffer.elements});

    const auto strides = Items(opjudge_v1_Tensor_strides, place.layout);
    at::Tensor view =
        buffer.tensor.as_strided(values.sizes(), {strides.data(), strides.size()}, place.offset);
    at::Tensor target = view;
    at::Tensor source = values;
    for (int64_t dim = 0; dim < view.dim(); ++dim) {
      if (strides[dim] != 0) continue;
      target = target.narrow(dim, 0, 1);
      source = source.narrow(dim, 0, 1);
    }
    target.copy_(source);
    return view;
  }

 private:
  struct Extent {
    const at::Tensor* tensor;
    const opjudge_v1_Tensor* layout;
    uint32_t storage;
    int64_t begin;
    int64_t end;
    bool written;
  };
  struct Location {
    size_t buffer;
    const opjudge_v1_Tensor* layout;
    int64_t offset;
  };
  struct Buffer {
    int64_t elements;
    at::Tensor tensor;
  };

  static std::vector<Extent> ExtentsOf(const Invocation& call) {
    std::vector<Extent> extents;
    for (size_t index = 0; index < call.arguments().size(); ++index) {
      ForEachTensor(call.arguments()[index], [&](const at::Tensor& tensor) {
        const opjudge_v1_Tensor* layout = call.decoded.LayoutOf(tensor);
        if (layout == nullptr || opjudge_v1_Tensor_storage(layout) == 0) return;
        if (tensor.numel() == 0) return;
        const int64_t begin = opjudge_v1_Tensor_storage_offset(layout);
        const auto span = SpannedElements(Items(opjudge_v1_Tensor_sizes, layout),
                                          Items(opjudge_v1_Tensor_strides, layout));
        int64_t end = 0;
        if (begin < 0 || !span || __builtin_add_overflow(begin, *span, &end)) {
          throw BindError("a tensor lies outside any storage");
        }
        extents.push_back({&tensor, layout, opjudge_v1_Tensor_storage(layout), begin, end,
                           call.op.mutates[index]});
      });
    }
    return extents;
  }

  std::unordered_map<const c10::TensorImpl*, Location> places_;
  std::vector<Buffer> buffers_;
};

class Replayer {
 public:
  Replayer(const Invocation& call, std::optional<c10::ScalarType> raised,
           std::optional<Alteration> alter)
      : call_(call), raised_(raised), alter_(alter), aliases_(call) {}

  Outcome Run() {
    const size_t count = call_.arguments().size();
    Outcome outcome;
    outcome.results.reserve(count);
    outcome.mutated.resize(count);
    for (size_t index = 0; index < count; ++index) {
      outcome.results.push_back(Prepare(index, call_.arguments()[index]));
      if (call_.op.mutates[index]) outcome.mutated[index] = outcome.results.back();
    }
    AdaptArguments(outcome.results);
    RebuildHiddenInputs(call_, outcome.results);
    SetDefaultDtype();
    call_.op.run(call_, raised_, outcome);
    return outcome;
  }

 private:
  IValue Prepare(size_t index, const IValue& original) {
    if (original.isList()) return PrepareList(index, original);
    if (raised_ && call_.op.takes_dtype[index] && original.isInt()) {
      return IsInexact(original.toScalarType()) ? Raise(original.toScalarType(), *raised_)
                                                : original;
    }
    IValue value = alter_ ? (*alter_)(index, original) : original;
    ForEachTensor(original, [&](const at::Tensor& tensor) {
      value = PrepareTensor(index, tensor, value.toTensor());
    });
    return value;
  }

  IValue PrepareList(size_t index, const IValue& original) {
    const auto items = original.toListRef();
    if (items.empty() || original.isIntList() || original.isBoolList()) return original;
    c10::impl::GenericList list(original.toList().elementType());
    list.reserve(items.size());
    for (const IValue& item : items) list.push_back(Prepare(index, item));
    return list;
  }

  at::Tensor PrepareTensor(size_t index, const at::Tensor& original, at::Tensor tensor) {
    if (raised_) tensor = Raise(tensor, *raised_);
    // The CPU picks its math library by layout, and a verdict should not follow that choice.
    if (!raised_ && call_.rule.kind == Kind::kMath) tensor = tensor.contiguous();
    if (at::Tensor view = aliases_.Place(original, tensor); view.defined()) return view;
    return call_.op.mutates[index] && tensor.is_same(original) ? tensor.clone() : tensor;
  }

  // Keeps the meaning of arguments whose effect depends on the dtype or the device.
  void AdaptArguments(torch::jit::Stack& stack) const {
    const bool on_host = call_.decoded.device().is_cpu();
    const std::vector<c10::Argument>& formals = call_.op.schema->arguments();
    for (size_t index = 0; index < formals.size(); ++index) {
      const std::string_view name = formals[index].name();
      if (name == "half_to_float" && stack[index].toBool()) {
        stack[index] = false;
        if (!raised_) stack[0] = stack[0].toTensor().to(at::kFloat);
      } else if (name == "eps" && stack[index].isNone() && raised_ &&
                 call_.op.base_name.ends_with("rms_norm")) {
        const bool is_double = call_.arguments()[0].toTensor().scalar_type() == at::kDouble;
        stack[index] = is_double ? DBL_EPSILON : double{FLT_EPSILON};
      } else if (!on_host && name == "device" && stack[index].isNone()) {
        stack[index] = call_.decoded.device();
      } else if (!on_host && name == "allow_tf32") {
        stack[index] = false;
      }
    }
  }

  void SetDefaultDtype() const {
    c10::ScalarType type = raised_.value_or(at::kFloat);
    if (const int declared = opjudge_v1_Numerics_default_dtype(&call_.numerics); !raised_) {
      const auto known = declared == 0 ? std::nullopt : ToScalarType(declared);
      if (known && c10::isFloatingType(*known)) type = *known;
    }
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(type));
  }

  const Invocation& call_;
  const std::optional<c10::ScalarType> raised_;
  const std::optional<Alteration> alter_;
  Aliases aliases_;
};

}  // namespace

void SetUpLibtorch(int threads) {
  thread_local const c10::InferenceMode no_autograd;
  static SilentWarnings silence;
  c10::WarningUtils::set_warning_handler(&silence);
  at::set_num_threads(threads);
}

Outcome ReplayBaseline(const Invocation& call) {
  // Some kernels add in half precision, one partial sum for each thread. One thread errs the most,
  // and keeps the verdict from depending on the server's cores.
  const int threads = at::get_num_threads();
  const bool alone = threads > 1 && call.rule.kind == Kind::kAccumulating &&
                     !call.rule.has(kProduct) && !call.rule.has(kConvolution);
  if (alone) at::set_num_threads(1);
  // The device also flushes what it computes along the way.
  const bool flush = opjudge_v1_Numerics_flush_to_zero(&call.numerics);
  if (flush) at::Context::setFlushDenormal(true);
  const auto restore = c10::make_scope_exit([&] {
    if (flush) at::Context::setFlushDenormal(false);
    if (alone) at::set_num_threads(threads);
  });
  return Replayer(call, std::nullopt, std::nullopt).Run();
}

Outcome ReplayRaised(const Invocation& call, c10::ScalarType type) {
  return Replayer(call, type, std::nullopt).Run();
}

std::optional<Outcome> IfItRuns(c10::function_ref<Outcome()> replay) {
  try {
    return replay();
  } catch (const BindError&) {
    throw;
  } catch (const std::exception& error) {
    if (IsOutOfMemory(error)) throw;
    return std::nullopt;
  }
}

std::optional<Outcome> ReplayFinest(const Invocation& call) {
  for (const c10::ScalarType type : {at::kDouble, at::kFloat}) {
    if (auto outcome = IfItRuns([&] { return ReplayRaised(call, type); })) return outcome;
  }
  return IfItRuns([&] { return ReplayBaseline(call); });
}

Outcome ReplayAltered(const Invocation& call, Alteration alter) {
  return Replayer(call, at::kDouble, alter).Run();
}

c10::ScalarType Raise(c10::ScalarType original, c10::ScalarType type) {
  return c10::isComplexType(original) ? c10::toComplexType(type) : type;
}

at::Tensor Raise(const at::Tensor& tensor, c10::ScalarType type) {
  const c10::ScalarType own = tensor.scalar_type();
  return IsInexact(own) && Raise(own, type) != own ? tensor.to(Raise(own, type)) : tensor;
}

}  // namespace opjudge
