#include "server/replay/bench_operator.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "server/replay/replay.h"

namespace opjudge {
namespace {

using bench::Arithmetic;
using c10::IValue;

Rule RuleOf(const bench::Entry& entry) {
  const auto takes = [&](const char* name) {
    return entry.schema.argumentIndexWithName(name).has_value();
  };
  const uint16_t bias = takes("weight") && takes("bias") ? kLateBias : 0;
  const auto sum = [](unsigned traits) {
    return Rule{Kind::kAccumulating, static_cast<uint16_t>(traits)};
  };
  switch (entry.function.arithmetic) {
    case Arithmetic::kExact:
      return {Kind::kExact};
    case Arithmetic::kCast:
      return {Kind::kRounded};
    case Arithmetic::kPointwise:
      return {Kind::kPointwise};
    case Arithmetic::kMath:
      return {Kind::kMath};
    case Arithmetic::kCancellingMath:
      return {Kind::kMath, kCancelsInside};
    case Arithmetic::kSum:
      return sum(0);
    case Arithmetic::kNormalization:
      return sum(kNormalizes);
    case Arithmetic::kProduct:
      return sum(kProduct | bias);
    case Arithmetic::kConvolution:
      return sum(kConvolution | (takes("grad_output") ? unsigned{kRoundsAlongTheWay} : bias));
    case Arithmetic::kFusedProducts:
      break;
  }
  return sum(kProduct | kRoundsAlongTheWay);
}

at::Tensor FirstTensor(const IValue& value) {
  at::Tensor first;
  ForEachTensor(value, [&](const at::Tensor& tensor) {
    if (!first.defined()) first = tensor;
  });
  return first;
}

class BenchCall final : public bench::Call {
 public:
  // The stack holds the prepared arguments. For the baseline they are still in their own dtypes.
  BenchCall(const Invocation& call, std::optional<c10::ScalarType> raised,
            const torch::jit::Stack& stack)
      : call_(call), is_baseline_(!raised), working_type_(raised.value_or(OwnWorkingType(call))) {
    for (const IValue& argument : stack) {
      const auto widen = [&](const at::Tensor& tensor) { return Raise(tensor, working_type_); };
      // Mapping would pass over a number that stands for a tensor.
      arguments_.push_back(argument.isTensor() ? IValue(widen(argument.toTensor()))
                                               : MapTensors(argument, widen));
    }
  }

  const IValue& operator[](std::string_view name) const override { return arguments_[Index(name)]; }

  bool Has(std::string_view name) const override {
    const IValue& value = call_.Argument(name);
    return value.isTensor() ? value.toTensor().defined() : !value.isNone();
  }

  c10::ScalarType DtypeOf(std::string_view name) const override {
    const IValue& original = call_.arguments()[Index(name)];
    if (original.isInt()) return original.toScalarType();
    return Original(name).scalar_type();
  }

  bool RequiresGrad(std::string_view name) const override {
    return opjudge_v1_Tensor_requires_grad(call_.decoded.LayoutOf(Original(name)));
  }

  c10::ScalarType working_type() const override { return working_type_; }

  at::Tensor Round(const at::Tensor& value, c10::ScalarType dtype) const override {
    return (is_baseline_ ? value.to(dtype) : value).to(working_type_);
  }

  at::Tensor Claimed(size_t result) const override {
    const std::vector<IValue>& results = call_.decoded.results();
    return result < results.size() ? FirstTensor(results[result]) : at::Tensor();
  }

  at::Tensor ClaimedArgument(std::string_view name) const override {
    return FirstTensor(call_.decoded.mutated()[Index(name)]);
  }

  // Rounds what the function wrote into the arguments that the stack has.
  void WriteBack(const torch::jit::Stack& stack) const {
    for (size_t index = 0; index < stack.size(); ++index) {
      if (!call_.op.mutates[index]) continue;
      std::vector<at::Tensor> written;
      ForEachTensor(arguments_[index], [&](const at::Tensor& t) { written.push_back(t); });
      auto next = written.begin();
      ForEachTensor(stack[index], [&](const at::Tensor& tensor) {
        if (!tensor.is_same(*next)) tensor.resize_(next->sizes()).copy_(*next);
        ++next;
      });
    }
  }

  // The output as the device's would be if it were right.
  IValue Finish(const bench::Output& output, size_t result) const {
    const at::Tensor claimed = Claimed(result);
    return MapTensors(output.value, [&](at::Tensor tensor) {
      if (output.opaque_where.defined()) tensor = tensor.masked_fill(output.opaque_where, 0);
      if (!is_baseline_ || !tensor.is_floating_point()) return Raise(tensor, working_type_);
      const c10::ScalarType dtype = output.dtype.value_or(FirstFloatType());
      const bool wider = claimed.defined() && claimed.is_floating_point() &&
                         claimed.itemsize() > c10::elementSize(dtype);
      return tensor.to(wider ? claimed.scalar_type() : dtype);
    });
  }

 private:
  static c10::ScalarType OwnWorkingType(const Invocation& call) {
    const auto is_double = [](const at::Tensor* t) { return t->scalar_type() == at::kDouble; };
    return std::ranges::any_of(call.inputs, is_double) ? at::kDouble : at::kFloat;
  }

  c10::ScalarType FirstFloatType() const {
    const auto first = std::ranges::find_if(call_.inputs, &at::Tensor::is_floating_point);
    return first == call_.inputs.end() ? at::kFloat : (*first)->scalar_type();
  }

  size_t Index(std::string_view name) const {
    const std::vector<c10::Argument>& formals = call_.op.schema->arguments();
    const auto formal = std::ranges::find(formals, name, &c10::Argument::name);
    if (formal != formals.end()) return formal - formals.begin();
    throw std::invalid_argument("the schema has no argument `" + std::string(name) + "`");
  }

  at::Tensor Original(std::string_view name) const {
    at::Tensor tensor = FirstTensor(call_.arguments()[Index(name)]);
    if (tensor.defined()) return tensor;
    throw std::invalid_argument("argument `" + std::string(name) + "` holds no tensor");
  }

  const Invocation& call_;
  const bool is_baseline_;
  const c10::ScalarType working_type_;
  std::vector<IValue> arguments_;
};

bench::Outputs Compute(const bench::Function& function, const BenchCall& call) {
  try {
    return function.compute(call);
  } catch (const bench::NotCovered& mode) {
    throw NotCoveredError(std::string("its bench function does not cover ") + mode.what());
  } catch (const std::exception&) {
    throw;
  } catch (...) {
    throw std::runtime_error("its bench function threw something that is no std::exception");
  }
}

void Run(const bench::Entry& entry, const Invocation& invocation,
         std::optional<c10::ScalarType> raised, Outcome& outcome) {
  const BenchCall call(invocation, raised, outcome.results);
  bench::Outputs outputs = Compute(entry.function, call);
  if (const size_t returns = entry.schema.returns().size(); outputs.size() != returns) {
    throw std::runtime_error(c10::str("its bench function must give ", returns,
                                      " outputs, one for each return, and gave ", outputs.size()));
  }
  const std::vector<IValue>& claimed = invocation.decoded.results();
  // What is not claimed need not be kept.
  for (size_t result = 0; result < std::min(outputs.size(), claimed.size()); ++result) {
    if (outputs.size() > 1 && claimed[result].isNone()) outputs[result] = {};
  }
  call.WriteBack(outcome.results);
  outcome.results.clear();
  for (const bench::Output& output : outputs) {
    outcome.results.push_back(call.Finish(output, outcome.results.size()));
    outcome.opaque.push_back(output.opaque_where);
  }

  if (outputs.size() == 1 && outcome.results[0].isList() && !claimed.empty() &&
      !claimed[0].isList()) {
    // A client without the schema cannot tell one list from several results.
    outcome.results = outcome.results[0].toListRef().vec();
    outcome.opaque.resize(outcome.results.size(), outputs[0].opaque_where);
  } else {
    // Releases differ in how many results they return.
    outcome.results.resize(claimed.size());
  }
}

}  // namespace

std::unique_ptr<Operator> MakeBenchOperator(const bench::Entry& entry) {
  // The function keeps the rule alive.
  const auto rule = std::make_shared<const Rule>(RuleOf(entry));
  return Operator::Create(
      entry.schema, rule.get(),
      [&entry, rule](const Invocation& call, std::optional<c10::ScalarType> raised,
                     Outcome& outcome) { Run(entry, call, raised, outcome); });
}

}  // namespace opjudge
