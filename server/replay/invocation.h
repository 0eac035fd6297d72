// A call, bound to the server's operator and its rule.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "common/aten/decode.h"
#include "common/aten/dtype.h"
#include "common/aten/for_each_tensor.h"
#include "server/replay/operator_table.h"

namespace opjudge {

struct Invocation;

struct Outcome {
  std::vector<c10::IValue> results;
  // One for each argument: its value afterwards if the operator writes to it, or else None.
  std::vector<c10::IValue> mutated;
  // Where a result has a mask here, the elements that the device may leave as it likes. The result
  // holds zeros there.
  std::vector<at::Tensor> opaque;
};

// An output as the client claims it.
struct Claim {
  // A number becomes a tensor without dimensions.
  at::Tensor tensor;
  // Whether `index` counts results or arguments.
  bool is_result;
  std::size_t index;
  // Its place in the list, if the result or argument is one.
  std::optional<std::size_t> item;
  // False if the operator leaves its content to the kernel.
  bool specified = true;
};

// The operator has a rule, but not for these arguments.
class NotCoveredError : public BindError {
 public:
  using BindError::BindError;
};

struct Operator {
  // Replaces the arguments in `outcome.results` with the results. `raised` is the type that their
  // floats were raised to, and empty for the baseline.
  using Run = std::function<void(const Invocation& call, std::optional<c10::ScalarType> raised,
                                 Outcome& outcome)>;

  static std::unique_ptr<Operator> Create(const c10::FunctionSchema& schema, const Rule* rule,
                                          Run run);

  // Empty if the server knows the operator only from the client's schema.
  Run run;
  const c10::FunctionSchema* schema;
  std::string_view base_name;
  // Null if it is not listed, and so must not run.
  const Rule* rule;
  // One of each for each argument.
  std::vector<bool> mutates;
  std::vector<bool> takes_dtype;
  // The result that is the written argument itself, if the schema names one.
  std::vector<std::optional<std::size_t>> returned_as;
  // The signatures whose claimed dtypes a baseline has confirmed.
  std::unordered_set<uint64_t> confirmed_signatures;
};

struct Invocation {
  // The operator must have a rule. Throws BindError.
  Invocation(const Operator& bound_to, const opjudge_v1_Call& call, const std::byte* memory);
  // A call of the same operator on other values.
  Invocation(const Operator& bound_to, const opjudge_v1_Call& call, DecodedCall values);

  const std::vector<c10::IValue>& arguments() const { return decoded.arguments(); }
  // None if the operator has no such argument.
  const c10::IValue& Argument(std::string_view name) const;
  // Whether there is such an argument, with this value.
  bool FlagIs(std::string_view name, bool value) const;
  // Undefined if the client claims no tensor there.
  at::Tensor ClaimedResult(std::size_t index) const;
  // False if the operator leaves the result's content to the kernel.
  bool Specifies(std::size_t result) const;

  const Operator& op;
  const Rule& rule;
  const opjudge_v1_Call& wire;
  const DecodedCall decoded;
  const opjudge_v1_Numerics& numerics;
  // The tensors among the arguments and in their lists, without wrapped numbers.
  std::vector<const at::Tensor*> inputs;
  // The rule's kind for these arguments. Never `kArithmetic` or `kScatter`.
  Kind kind;
  // Each result, then each written argument that is not also a result. None claims nothing.
  std::vector<Claim> claims;
  // Whether a failure should come with its expectations.
  bool explains = false;
};

inline bool IsInexact(c10::ScalarType type) {
  return c10::isFloatingType(type) || c10::isComplexType(type);
}

// Undefined for anything but a tensor.
inline at::Tensor TensorIn(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::Tensor();
}

// The same, but a number becomes a tensor without dimensions.
at::Tensor AsTensor(const c10::IValue& value);

opjudge_v1_Call* CopyOf(const opjudge_v1_Call& call, upb_Arena* arena);

}  // namespace opjudge
