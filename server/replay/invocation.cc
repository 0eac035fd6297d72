#include "server/replay/invocation.h"

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/InferenceMode.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "common/aten/mutation.h"
#include "server/replay/products.h"
#include "upb/message/copy.h"

namespace opjudge {
namespace {

bool TakesDtype(const c10::Argument& argument) {
  const c10::Type* type = argument.real_type().get();
  if (type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0).get();
  return type->kind() == c10::TypeKind::ScalarTypeType;
}

const opjudge_v1_Numerics& NumericsOf(const opjudge_v1_Call& call) {
  static const opjudge_v1_Numerics* const kDefaults = opjudge_v1_Numerics_new(upb_Arena_New());
  return opjudge_v1_Call_has_numerics(&call) ? *opjudge_v1_Call_numerics(&call) : *kDefaults;
}

// A warning is about the user's arguments, and the user's own process has already shown it.
class SilentWarnings : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

std::unique_ptr<Operator> Operator::Find(std::string_view name) {
  const size_t dot = name.find('.');
  const std::string overload(dot == std::string_view::npos ? "" : name.substr(dot + 1));
  const auto handle = c10::Dispatcher::singleton().findSchema(
      {std::string(name.substr(0, dot)), overload == "default" ? "" : overload});
  if (!handle) return nullptr;

  return Create(handle->schema(), FindRule(handle->schema().name()),
                [handle = *handle](const Invocation&, std::optional<c10::ScalarType> raised,
                                   Outcome& outcome) {
                  if (raised && MultiplyWithOneDnn(handle.schema().name(), outcome.results)) return;
                  handle.callBoxed(outcome.results);
                });
}

std::unique_ptr<Operator> Operator::Create(const c10::FunctionSchema& schema, const Rule* rule,
                                           Run run) {
  auto op = std::make_unique<Operator>(Operator{.run = std::move(run),
                                                .schema = &schema,
                                                .base_name = BaseName(schema.name()),
                                                .rule = rule});
  for (size_t index = 0; index < schema.arguments().size(); ++index) {
    op->mutates.push_back(IsMutated(schema, index));
    op->takes_dtype.push_back(TakesDtype(schema.arguments()[index]));
  }
  return op;
}

Invocation::Invocation(const Operator& bound_to, const opjudge_v1_Call& call,
                       const std::byte* memory)
    : Invocation(bound_to, call, DecodedCall(call, memory, *bound_to.schema)) {}

Invocation::Invocation(const Operator& bound_to, const opjudge_v1_Call& call, DecodedCall values)
    : op(bound_to),
      rule(*op.rule),
      wire(call),
      decoded(std::move(values)),
      numerics(NumericsOf(call)) {
  inputs.reserve(arguments().size());
  for (const c10::IValue& argument : arguments()) {
    ForEachTensor(argument, [&](const at::Tensor& tensor) { inputs.push_back(&tensor); });
  }
}

const c10::IValue& Invocation::Argument(std::string_view name) const {
  static const c10::IValue kNone;
  const std::vector<c10::Argument>& formals = op.schema->arguments();
  for (size_t index = 0; index < formals.size(); ++index) {
    if (formals[index].name() == name) return arguments()[index];
  }
  return kNone;
}

bool Invocation::FlagIs(std::string_view name, bool value) const {
  const c10::IValue& flag = Argument(name);
  return flag.isBool() && flag.toBool() == value;
}

opjudge_v1_Call* CopyOf(const opjudge_v1_Call& call, upb_Arena* arena) {
  upb_Message* copy = upb_Message_DeepClone(reinterpret_cast<const upb_Message*>(&call),
                                            &opjudge__v1__Call_msg_init, arena);
  if (copy == nullptr) throw std::bad_alloc();
  return reinterpret_cast<opjudge_v1_Call*>(copy);
}

void SetUpLibtorch(int threads) {
  thread_local const c10::InferenceMode no_autograd;
  static SilentWarnings silence;
  c10::WarningUtils::set_warning_handler(&silence);
  at::set_num_threads(threads);
}

}  // namespace opjudge
