// From the wire to libtorch. The call must have passed the front end's validation.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

// The call's arguments do not fit the schema. The text says why, for the user.
class BindError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A call whose tensors are views of its blobs, with packed strides. They must not be written.
class DecodedCall {
 public:
  // Binds the arguments to `schema` by name and fills in defaults. `memory` is where the blobs'
  // offsets count from. All three must outlive this object. Throws BindError.
  DecodedCall(const opjudge_v1_Call& call, const std::byte* memory,
              const c10::FunctionSchema& schema);

  // Gives a flat tensor of a blob's bytes.
  using BytesOf = c10::function_ref<at::Tensor(const opjudge_v1_Blob&)>;

  // The same, for blobs that lie on `device`.
  DecodedCall(const opjudge_v1_Call& call, c10::Device device, BytesOf bytes_of,
              const c10::FunctionSchema& schema);

  // A piece of `whole`, with these in place of its arguments and results. It claims no mutation.
  DecodedCall(const DecodedCall& whole, std::vector<c10::IValue> arguments,
              std::vector<c10::IValue> results);

  // Where its tensors lie.
  c10::Device device() const { return device_; }

  // One for each argument of the schema, as it was before the call. Devices become `device()`,
  // generators None, `pin_memory` false, and a number given for a tensor a wrapped number.
  const std::vector<c10::IValue>& arguments() const { return arguments_; }

  // One for each argument: its value after the call, or None if the client claimed none.
  const std::vector<c10::IValue>& mutated() const { return mutated_; }

  // What the client claims, however many: tensors, numbers, None, and generic lists of those.
  const std::vector<c10::IValue>& results() const { return results_; }

  // Where the tensors of `arguments()` lay on the device. Null for any other tensor.
  const opjudge_v1_Tensor* LayoutOf(const at::Tensor& argument) const;

 private:
  class Decoder;

  void Bind(const opjudge_v1_Call& call, const c10::FunctionSchema& schema, Decoder decoder);

  c10::Device device_ = c10::kCPU;
  std::vector<c10::IValue> arguments_;
  std::vector<c10::IValue> mutated_;
  std::vector<c10::IValue> results_;
  std::vector<std::pair<const c10::TensorImpl*, const opjudge_v1_Tensor*>> layouts_;
};

}  // namespace opjudge
