#include "common/aten/encode.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/jit_type.h>

#include <algorithm>
#include <string>
#include <utility>

#include "common/aten/dtype.h"
#include "common/aten/enum_names.h"
#include "common/aten/is_number.h"
#include "common/layout.h"
#include "common/upb.h"

namespace opjudge {
namespace {

constexpr const char* kUnknownDtype = "dtypes that opjudge does not know";
constexpr const char* kQuantised = "quantised tensors";
constexpr const char* kSparse = "sparse tensors";

// Read in place: `item()` would be one more call for the user's dispatch modes to see.
c10::Scalar WrappedNumber(const at::Tensor& tensor) {
  const void* data = tensor.const_data_ptr();
  switch (tensor.scalar_type()) {
    case c10::kBool:
      return *static_cast<const bool*>(data);
    case c10::kLong:
      return *static_cast<const int64_t*>(data);
    case c10::kUInt64:
      return *static_cast<const uint64_t*>(data);
    case c10::kDouble:
      return *static_cast<const double*>(data);
    case c10::kComplexDouble:
      return *static_cast<const c10::complex<double>*>(data);
    default:
      throw EncodeError(kUnknownDtype);
  }
}

}  // namespace

const char* WhyUnreadable(const at::TensorBase& tensor) {
  if (tensor.is_nested()) return "nested tensors";
  if (tensor.is_quantized()) return kQuantised;
  if (tensor.is_mkldnn()) return "tensors in a private layout";
  if (tensor.layout() != c10::kStrided) return kSparse;
  if (!ToDtype(tensor.scalar_type())) return kUnknownDtype;
  constexpr const char* kNoMemory = "tensors without memory";
  if (tensor.is_meta() || !tensor.has_storage() ||
      tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
    return kNoMemory;
  }
  if (tensor.numel() == 0 || tensor._is_zerotensor()) return nullptr;
  // Sharding frees the storage under tensors that live on. A device may pack its storage in a
  // format of its own, so only the CPU's can be measured.
  const auto elements = tensor.is_cpu() ? SpannedElements(tensor.sizes(), tensor.strides()) : 1;
  const auto held = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
  const bool in_bounds = elements && *elements <= held - tensor.storage_offset();
  return in_bounds && tensor.storage().data() != nullptr ? nullptr : kNoMemory;
}

opjudge_v1_Value* ValueEncoder::Encode(const c10::IValue& value, const c10::Type* type) {
  opjudge_v1_Value* out = opjudge_v1_Value_new(arena_);
  if (value.isTensor()) {
    if (value.toTensor().defined()) EncodeTensor(value.toTensor(), out);
  } else if (value.isInt()) {
    EncodeInteger(value.toInt(), type, out);
  } else if (IsNumber(value)) {
    EncodeNumber(value.toScalar(), out);
  } else if (value.isString()) {
    opjudge_v1_Value_set_text(out, CopyInto(arena_, value.toStringView()));
  } else if (value.isDevice()) {
    opjudge_v1_Value_set_device(
        out, CopyInto(arena_, c10::DeviceTypeName(value.toDevice().type(), true)));
  } else if (value.isList()) {
    opjudge_v1_ValueList* list = opjudge_v1_Value_mutable_list(out, arena_);
    const c10::ArrayRef<c10::IValue> items = value.toListRef();
    std::ranges::transform(items, opjudge_v1_ValueList_resize_items(list, items.size(), arena_),
                           [&](const c10::IValue& item) { return Encode(item, nullptr); });
  }
  return out;
}

std::vector<at::Tensor> ValueEncoder::TakeTensors() {
  blob_of_tensor_.clear();
  return std::exchange(tensors_, {});
}

void ValueEncoder::EncodeTensor(const at::Tensor& tensor, opjudge_v1_Value* out) {
  if (const char* reason = WhyUnreadable(tensor)) throw EncodeError(reason);
  const c10::TensorImpl* identity = tensor.unsafeGetTensorImpl();
  if (identity->is_wrapped_number() && tensor.is_cpu() && !tensor._is_zerotensor()) {
    EncodeNumber(WrappedNumber(tensor), out);
    return;
  }
  const auto [blob, is_new] = blob_of_tensor_.emplace(identity, next_blob_);
  if (is_new) {
    tensors_.push_back(tensor);
    ++next_blob_;
  }
  const auto storage = number_of_storage_.emplace(tensor.storage().unsafeGetStorageImpl(),
                                                  number_of_storage_.size() + 1);

  opjudge_v1_Tensor* message = opjudge_v1_Value_mutable_tensor(out, arena_);
  opjudge_v1_Tensor_set_dtype(message, ToDtype(tensor.scalar_type()).value_or(Dtype{}));
  std::ranges::copy(tensor.sizes(), opjudge_v1_Tensor_resize_sizes(message, tensor.dim(), arena_));
  std::ranges::copy(tensor.strides(),
                    opjudge_v1_Tensor_resize_strides(message, tensor.dim(), arena_));
  opjudge_v1_Tensor_set_storage_offset(message, tensor.storage_offset());
  opjudge_v1_Tensor_set_storage(message, storage.first->second);
  opjudge_v1_Tensor_set_blob(message, blob->second);
  opjudge_v1_Tensor_set_conjugate(message, tensor.is_conj());
  opjudge_v1_Tensor_set_negative(message, tensor.is_neg());
  opjudge_v1_Tensor_set_requires_grad(message, tensor.requires_grad());
  if (!tensor.is_cpu()) {
    opjudge_v1_Tensor_set_device(
        message, CopyInto(arena_, c10::DeviceTypeName(tensor.device().type(), true)));
  }
}

void ValueEncoder::EncodeInteger(int64_t number, const c10::Type* type, opjudge_v1_Value* out) {
  if (type != nullptr && type->kind() == c10::TypeKind::OptionalType) {
    type = type->containedTypes().front().get();
  }
  switch (type == nullptr ? c10::TypeKind::IntType : type->kind()) {
    case c10::TypeKind::ScalarTypeType: {
      const auto dtype = ToDtype(static_cast<c10::ScalarType>(number));
      if (!dtype) {
        throw EncodeError(c10::isQIntType(static_cast<c10::ScalarType>(number)) ? kQuantised
                                                                                : kUnknownDtype);
      }
      opjudge_v1_Value_set_dtype(out, *dtype);
      return;
    }
    case c10::TypeKind::LayoutType:
      if (static_cast<c10::Layout>(number) != c10::kStrided) throw EncodeError(kSparse);
      opjudge_v1_Value_set_layout(out, Borrow(kStridedLayout));
      return;
    case c10::TypeKind::MemoryFormatType: {
      const auto* format = std::ranges::find(kMemoryFormats, static_cast<c10::MemoryFormat>(number),
                                             &NamedMemoryFormat::first);
      if (format == kMemoryFormats.end()) throw EncodeError("unknown memory formats");
      opjudge_v1_Value_set_memory_format(out, Borrow(format->second));
      return;
    }
    default:
      opjudge_v1_Value_set_integer(out, number);
  }
}

void ValueEncoder::EncodeNumber(const c10::Scalar& number, opjudge_v1_Value* out) {
  if (number.isSymbolic()) throw EncodeError("symbolic numbers");
  if (number.isBoolean()) {
    opjudge_v1_Value_set_boolean(out, number.toBool());
  } else if (number.isComplex()) {
    opjudge_v1_Complex* complex = opjudge_v1_Value_mutable_complex(out, arena_);
    opjudge_v1_Complex_set_real(complex, number.toComplexDouble().real());
    opjudge_v1_Complex_set_imaginary(complex, number.toComplexDouble().imag());
  } else if (number.isFloatingPoint()) {
    opjudge_v1_Value_set_real(out, number.toDouble());
  } else if (number.type() == c10::kUInt64) {
    opjudge_v1_Value_set_unsigned_integer(out, number.toUInt64());
  } else {
    opjudge_v1_Value_set_integer(out, number.toLong());
  }
}

}  // namespace opjudge
