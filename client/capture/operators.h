// What capture knows of an operator from its schema alone.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace opjudge {

struct Operator {
  enum class Kind : std::uint8_t {
    kComputes,
    kNoValues,  // views, uninitialised results, questions about sizes, markers, mere wrappers
    kCollective,
  };

  c10::OperatorHandle handle;
  std::string name;  // "aten::add.Tensor"
  std::string schema;
  Kind kind;
  // Otherwise it is a vendor's or a user's.
  bool is_aten;
  bool is_tagged_random;
  // Indices of arguments.
  std::vector<std::size_t> mutated;
  std::optional<std::size_t> non_blocking;
};

// Null if the dispatcher has no such operator. Cached for each thread.
std::shared_ptr<const Operator> FindOperator(const c10::OperatorName& name);
// Null if the event is no operator's call.
std::shared_ptr<const Operator> FindOperator(const at::RecordFunction& event);

}  // namespace opjudge
