// Calls that a kernel treats alike.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <string_view>
#include <unordered_map>

namespace opjudge {

// A hash of the operator, the tensors' device types, dtypes, shapes and strides, and the integer,
// boolean and string arguments. Floats are left out, since a learning rate changes with every step.
uint64_t SignatureOf(std::string_view op, c10::ArrayRef<const c10::IValue> arguments);

// Safe to call from many threads.
class SignatureCounter {
 public:
  // How often the signature came before. Past a million signatures all start again from 0.
  uint64_t Count(uint64_t signature);
  // The same, but counts nothing.
  uint64_t Peek(uint64_t signature) const;

 private:
  std::unordered_map<uint64_t, uint64_t> counts_;
};

}  // namespace opjudge
