// From libtorch to the wire.
#pragma once

#include <ATen/core/TensorBase.h>
#include <ATen/core/ivalue.h>
#include <c10/util/flat_hash_map.h>

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

// The wire has no form for a value. The text names the kind in the plural: "sparse tensors".
class EncodeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Why the tensor's values cannot be read, in EncodeError's words. Null if they can.
const char* WhyUnreadable(const at::TensorBase& tensor);

// Encodes the values of one call. It describes tensors, and leaves it to the caller to copy them.
class ValueEncoder {
 public:
  explicit ValueEncoder(upb_Arena* arena) : arena_(arena) {}

  // `type` tells a dtype, layout or memory format from an integer, and may be null. Throws
  // EncodeError.
  opjudge_v1_Value* Encode(const c10::IValue& value, const c10::Type* type);

  // The tensors that need a blob since the last time, in the order of their blobs' indices. A
  // tensor that comes again after this gets a new blob, since the call may have changed it.
  std::vector<at::Tensor> TakeTensors();

 private:
  void EncodeTensor(const at::Tensor& tensor, opjudge_v1_Value* out);
  void EncodeInteger(int64_t number, const c10::Type* type, opjudge_v1_Value* out);
  void EncodeNumber(const c10::Scalar& number, opjudge_v1_Value* out);

  upb_Arena* arena_;
  uint32_t next_blob_ = 0;
  std::vector<at::Tensor> tensors_;
  ska::flat_hash_map<const void*, uint32_t> blob_of_tensor_;
  ska::flat_hash_map<const void*, uint32_t> number_of_storage_;
};

}  // namespace opjudge
