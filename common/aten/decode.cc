#include "common/aten/decode.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/jit_type.h>
#include <ATen/ops/from_blob.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>
#include <string>

#include "common/aten/dtype.h"
#include "common/aten/enum_names.h"
#include "common/aten/is_number.h"
#include "common/layout.h"
#include "common/upb.h"

namespace opjudge {
namespace {

using c10::IValue;
using c10::TypeKind;
using Value = opjudge_v1_Value;

// The layouts are sorted by this, since a foreach call has thousands.
constexpr auto kTensorOfEntry = [](const auto& entry) { return entry.first; };

bool IsNone(const Value* value) {
  return value == nullptr || opjudge_v1_Value_kind_case(value) == opjudge_v1_Value_kind_NOT_SET;
}

std::span<const Value* const> ItemsOf(const Value* list) {
  return Items(opjudge_v1_ValueList_items, opjudge_v1_Value_list(list));
}

c10::ScalarType ScalarTypeOf(int dtype) {
  if (const auto type = ToScalarType(dtype)) return *type;
  throw BindError("the server's PyTorch lacks one of the call's dtypes");
}

// Whether the client's schema gives the argument this value by default. If so, an argument that
// the server's PyTorch does not know yet changes nothing.
bool IsClientDefault(const opjudge_v1_Call& call, const std::string& name, const IValue& value) {
  const std::string text(View(opjudge_v1_Call_schema(&call)));
  if (text.empty()) return false;
  const c10::FunctionSchema schema = torch::jit::parseSchema(text);
  const auto index = schema.argumentIndexWithName(name);
  if (!index) return false;
  const std::optional<IValue>& fallback = schema.arguments()[*index].default_value();
  return fallback && !value.isTensor() && *fallback == value;
}

}  // namespace

class DecodedCall::Decoder {
 public:
  Decoder(const opjudge_v1_Call& call, const std::byte* memory, BytesOf bytes_of, DecodedCall& out)
      : blobs_(Items(opjudge_v1_Call_blobs, &call)),
        memory_(memory),
        bytes_of_(bytes_of),
        out_(out) {}

  // The value as it came, with no schema to say what it should be.
  IValue Untyped(const Value* value) const {
    if (value == nullptr) return {};
    switch (opjudge_v1_Value_kind_case(value)) {
      case opjudge_v1_Value_kind_tensor:
        return Tensor(opjudge_v1_Value_tensor(value));
      case opjudge_v1_Value_kind_boolean:
        return opjudge_v1_Value_boolean(value);
      case opjudge_v1_Value_kind_integer:
        return opjudge_v1_Value_integer(value);
      case opjudge_v1_Value_kind_unsigned_integer:
        return c10::Scalar(opjudge_v1_Value_unsigned_integer(value));
      case opjudge_v1_Value_kind_real:
        return opjudge_v1_Value_real(value);
      case opjudge_v1_Value_kind_complex: {
        const opjudge_v1_Complex* number = opjudge_v1_Value_complex(value);
        return c10::complex<double>(opjudge_v1_Complex_real(number),
                                    opjudge_v1_Complex_imaginary(number));
      }
      case opjudge_v1_Value_kind_text:
        return std::string(View(opjudge_v1_Value_text(value)));
      case opjudge_v1_Value_kind_list: {
        c10::impl::GenericList list(c10::AnyType::get());
        for (const Value* item : ItemsOf(value)) list.push_back(Untyped(item));
        return list;
      }
      case opjudge_v1_Value_kind_dtype:
        return ScalarTypeOf(opjudge_v1_Value_dtype(value));
      case opjudge_v1_Value_kind_device:
        return out_.device_;
      case opjudge_v1_Value_kind_layout:
        if (View(opjudge_v1_Value_layout(value)) == kStridedLayout) return c10::kStrided;
        throw BindError("only the strided layout is replayed");
      case opjudge_v1_Value_kind_memory_format: {
        const auto* format =
            std::ranges::find(kMemoryFormats, View(opjudge_v1_Value_memory_format(value)),
                              &NamedMemoryFormat::second);
        if (format == kMemoryFormats.end()) throw BindError("the memory format is unknown");
        return format->first;
      }
      case opjudge_v1_Value_kind_NOT_SET:
        break;
    }
    return {};
  }

  // Kernels trust the types on their stack, so each value is checked against the schema's.
  IValue Typed(const Value* value, const c10::Type& type, const c10::Argument& argument) {
    switch (type.kind()) {
      case TypeKind::OptionalType:
        if (IsNone(value)) return {};
        return Typed(value, *type.containedType(0), argument);
      case TypeKind::ListType:
        return List(value, type.containedType(0), argument);
      case TypeKind::DeviceObjType:
        return out_.device_;
      default:
        break;
    }
    IValue plain = Untyped(value);
    const auto kind =
        IsNone(value) ? opjudge_v1_Value_kind_NOT_SET : opjudge_v1_Value_kind_case(value);
    switch (type.kind()) {
      case TypeKind::TensorType:
        if (plain.isNone()) return at::Tensor();
        if (IsNumber(plain)) return at::native::wrapped_scalar_tensor(plain.toScalar());
        if (!plain.isTensor()) break;
        out_.layouts_.emplace_back(plain.toTensor().unsafeGetTensorImpl(),
                                   opjudge_v1_Value_tensor(value));
        return plain;
      case TypeKind::NumberType:
        if (IsNumber(plain)) return plain;
        break;
      case TypeKind::FloatType:
      case TypeKind::SymFloatType:
        if (plain.isDouble() || plain.isInt() || plain.isBool()) return plain.toScalar().toDouble();
        break;
      case TypeKind::IntType:
      case TypeKind::SymIntType:
        if (plain.isInt() || plain.isBool()) return plain.toScalar().toLong();
        break;
      case TypeKind::BoolType:
      case TypeKind::SymBoolType:
        if (plain.isBool() || plain.isInt()) return plain.toScalar().toBool();
        break;
      case TypeKind::StringType:
        if (plain.isString()) return plain;
        break;
      case TypeKind::ScalarTypeType:
        if (kind == opjudge_v1_Value_kind_dtype) return plain;
        break;
      case TypeKind::LayoutType:
        if (kind == opjudge_v1_Value_kind_layout) return plain;
        break;
      case TypeKind::MemoryFormatType:
        if (kind == opjudge_v1_Value_kind_memory_format) return plain;
        break;
      default:
        break;
    }
    throw WrongType(argument);
  }

 private:
  static BindError WrongType(const c10::Argument& argument) {
    return BindError("argument `" + argument.name() + "` is not a " + argument.real_type()->str());
  }

  IValue List(const Value* value, const c10::TypePtr& item_type, const c10::Argument& argument) {
    const bool symbolic = item_type->kind() == TypeKind::SymIntType;
    c10::impl::GenericList list(symbolic ? c10::TypePtr(c10::IntType::get()) : item_type);
    if (value != nullptr && opjudge_v1_Value_has_list(value)) {
      for (const Value* item : ItemsOf(value)) list.push_back(Typed(item, *item_type, argument));
    } else if (argument.N() && !IsNone(value)) {
      // One number stands for a list of fixed length, as in `stride=2`.
      list.resize(*argument.N(), Typed(value, *item_type, argument));
    } else {
      throw WrongType(argument);
    }
    return list;
  }

  at::Tensor Tensor(const opjudge_v1_Tensor* tensor) const {
    const auto sizes = Items(opjudge_v1_Tensor_sizes, tensor);
    const auto strides = PackedStrides(sizes, Items(opjudge_v1_Tensor_strides, tensor));
    const c10::ScalarType type = ScalarTypeOf(opjudge_v1_Tensor_dtype(tensor));
    const opjudge_v1_Blob* blob = blobs_[opjudge_v1_Tensor_blob(tensor)];
    if (bytes_of_)
      return bytes_of_(*blob).view(type).as_strided({sizes.data(), sizes.size()}, strides);
    const std::byte* data = memory_ + opjudge_v1_Blob_offset(blob);
    return at::for_blob(const_cast<std::byte*>(data), {sizes.data(), sizes.size()})
        .strides(strides)
        .options(type)
        .target_device(c10::Device(c10::kCPU))
        .make_tensor();
  }

  std::span<const opjudge_v1_Blob* const> blobs_;
  // One of these two is set.
  const std::byte* memory_;
  BytesOf bytes_of_;
  DecodedCall& out_;
};

DecodedCall::DecodedCall(const opjudge_v1_Call& call, const std::byte* memory,
                         const c10::FunctionSchema& schema) {
  Bind(call, schema, Decoder(call, memory, nullptr, *this));
}

DecodedCall::DecodedCall(const opjudge_v1_Call& call, c10::Device device, BytesOf bytes_of,
                         const c10::FunctionSchema& schema)
    : device_(device) {
  Bind(call, schema, Decoder(call, nullptr, bytes_of, *this));
}

void DecodedCall::Bind(const opjudge_v1_Call& call, const c10::FunctionSchema& schema,
                       Decoder decoder) {
  const std::vector<c10::Argument>& formals = schema.arguments();
  arguments_.resize(formals.size());
  mutated_.resize(formals.size());
  std::vector<bool> bound(formals.size());

  for (const opjudge_v1_Argument* argument : Items(opjudge_v1_Call_arguments, &call)) {
    const std::string_view name = View(opjudge_v1_Argument_name(argument));
    const Value* value = opjudge_v1_Argument_value(argument);
    const std::size_t index =
        name.empty() ? opjudge_v1_Argument_position(argument)
                     : std::ranges::find(formals, name, &c10::Argument::name) - formals.begin();
    if (index >= formals.size()) {
      if (name.empty()) throw BindError("the call has more arguments than the operator takes");
      if (IsClientDefault(call, std::string(name), decoder.Untyped(value))) continue;
      throw BindError("the server's operator has no argument `" + std::string(name) + "`");
    }
    const c10::Argument& formal = formals[index];
    if (bound[index]) throw BindError("argument `" + formal.name() + "` is given twice");
    bound[index] = true;
    arguments_[index] = formal.name() == "pin_memory"
                            ? IValue(false)
                            : decoder.Typed(value, *formal.real_type(), formal);
    mutated_[index] = decoder.Untyped(opjudge_v1_Argument_mutated(argument));
  }

  for (std::size_t index = 0; index < formals.size(); ++index) {
    if (bound[index]) continue;
    const std::optional<IValue>& fallback = formals[index].default_value();
    if (!fallback) throw BindError("argument `" + formals[index].name() + "` is missing");
    arguments_[index] = *fallback;
  }

  for (const Value* result : Items(opjudge_v1_Call_results, &call)) {
    results_.push_back(decoder.Untyped(result));
  }
  std::ranges::sort(layouts_, {}, kTensorOfEntry);
}

DecodedCall::DecodedCall(const DecodedCall& whole, std::vector<c10::IValue> arguments,
                         std::vector<c10::IValue> results)
    : device_(whole.device_),
      arguments_(std::move(arguments)),
      mutated_(arguments_.size()),
      results_(std::move(results)),
      layouts_(whole.layouts_) {
  for (size_t index = 0; index < arguments_.size(); ++index) {
    if (!arguments_[index].isTensor()) continue;
    layouts_.emplace_back(arguments_[index].toTensor().unsafeGetTensorImpl(),
                          whole.LayoutOf(whole.arguments_[index].toTensor()));
  }
  std::ranges::sort(layouts_, {}, kTensorOfEntry);
}

const opjudge_v1_Tensor* DecodedCall::LayoutOf(const at::Tensor& argument) const {
  const c10::TensorImpl* tensor = argument.unsafeGetTensorImpl();
  const auto entry = std::ranges::lower_bound(layouts_, tensor, {}, kTensorOfEntry);
  return entry != layouts_.end() && entry->first == tensor ? entry->second : nullptr;
}

}  // namespace opjudge
