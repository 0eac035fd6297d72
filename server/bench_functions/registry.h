// The bench functions that this process has: its own, and those of plugins.
#pragma once

#include <ATen/core/function_schema.h>

#include <functional>
#include <map>
#include <string>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench {

struct Entry {
  Function function;
  c10::FunctionSchema schema;
};

class Registry {
 public:
  // Holds the functions that are linked in.
  Registry();

  // A plugin's function takes the place of any other for its operator. Throws std::runtime_error
  // with the cause and the cure, and then adds none.
  void LoadPlugin(const std::string& path);

  // By the operator's name, such as "npu::npu_apply_adam.out".
  const std::map<std::string, Entry, std::less<>>& entries() const { return entries_; }

 private:
  void Add(const std::vector<Function>& functions);

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace opjudge::bench
