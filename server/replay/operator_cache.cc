#include "server/replay/operator_cache.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <optional>
#include <utility>

#include "common/upb.h"
#include "server/bench_functions/registry.h"
#include "server/replay/bench_operator.h"
#include "server/replay/products.h"

namespace opjudge {
namespace {

// Clients choose the text. This is ample for all operators of a vendor.
constexpr size_t kMaxSchemaBytes = size_t{256} << 10;

constexpr Rule kStandInRule{Kind::kAccumulating};

struct ParsedOperator {
  explicit ParsedOperator(std::string_view text)
      : schema(torch::jit::parseSchema(std::string(text))),
        op(Operator::Create(schema, &kStandInRule, nullptr)) {}

  const c10::FunctionSchema schema;
  const std::unique_ptr<Operator> op;
};

std::unique_ptr<Operator> FindInLibtorch(std::string_view name) {
  const size_t dot = name.find('.');
  const std::string overload(dot == std::string_view::npos ? "" : name.substr(dot + 1));
  const auto handle = c10::Dispatcher::singleton().findSchema(
      {std::string(name.substr(0, dot)), overload == "default" ? "" : overload});
  if (!handle) return nullptr;

  auto run = [handle = *handle](const Invocation&, std::optional<c10::ScalarType> raised,
                                Outcome& outcome) {
    if (raised && MultiplyWithOneDnn(handle.schema().name(), outcome.results)) return;
    handle.callBoxed(outcome.results);
  };
  return Operator::Create(handle->schema(), FindRule(handle->schema().name()), run);
}

}  // namespace

Operator* OperatorCache::Find(std::string_view name) {
  if (const auto known = known_.find(name); known != known_.end()) return known->second.get();
  const auto entry = bench_.entries().find(name);
  std::unique_ptr<Operator> op =
      entry != bench_.entries().end() ? MakeBenchOperator(entry->second) : FindInLibtorch(name);
  // Unknown names are not kept: a client could invent them without end.
  return op == nullptr ? nullptr : known_.emplace(name, std::move(op)).first->second.get();
}

std::shared_ptr<const Operator> OperatorCache::StandIn(std::string_view schema) {
  if (const auto kept = stand_ins_.find(schema); kept != stand_ins_.end()) return kept->second;
  const auto parsed = std::make_shared<const ParsedOperator>(schema);
  if (schema_bytes_ + schema.size() > kMaxSchemaBytes) {
    stand_ins_.clear();
    schema_bytes_ = 0;
  }
  schema_bytes_ += schema.size();
  return stand_ins_[std::string(schema)] = {parsed, parsed->op.get()};
}

std::string_view OperatorNameOf(const opjudge_v1_Call& call) {
  const opjudge_v1_Origin* origin = opjudge_v1_Call_origin(&call);
  return origin == nullptr ? "" : View(opjudge_v1_Origin_op(origin));
}

}  // namespace opjudge
