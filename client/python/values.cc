#include "client/python/values.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/jit_type.h>

#include <algorithm>
#include <string_view>

#include "common/aten/dtype.h"
#include "common/aten/enum_names.h"
#include "common/standard.h"

namespace opjudge::python {
namespace {

struct Typed {
  c10::IValue value;
  c10::TypePtr type;
};

c10::IValue ReadInteger(PyObject* number) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(number);
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return c10::Scalar(large);
}

// What the wire has no name for becomes a value that the encoder refuses.
Typed ReadTagged(std::string_view tag, PyObject* payload) {
  if (tag == "tensor") {
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    return {at::Tensor(
        Pointer::reclaim_copy(static_cast<c10::TensorImpl*>(PyLong_AsVoidPtr(payload))))};
  }
  const std::string name = Text(payload);
  if (tag == "device") return {c10::Device(name)};
  if (tag == "layout") {
    return {name == kStridedLayout ? c10::kStrided : c10::kSparse, c10::LayoutType::get()};
  }
  if (tag == "dtype") {
    const DtypeInfo* info = FindDtype(name);
    return {ToScalarType(info != nullptr ? info->dtype : 0).value_or(c10::ScalarType::Undefined),
            c10::ScalarTypeType::get()};
  }
  const auto* format = std::ranges::find(kMemoryFormats, name, &NamedMemoryFormat::second);
  return {format != kMemoryFormats.end() ? format->first : c10::MemoryFormat::NumOptions,
          c10::MemoryFormatType::get()};
}

Typed Read(PyObject* value) {
  if (PyBool_Check(value)) return {value == Py_True};
  if (PyLong_Check(value)) return {ReadInteger(value)};
  if (PyFloat_Check(value)) return {PyFloat_AsDouble(value)};
  if (PyComplex_Check(value)) {
    return {c10::complex<double>(PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value))};
  }
  if (PyUnicode_Check(value)) return {Text(value)};
  if (PyTuple_Check(value)) {
    return ReadTagged(Text(PyTuple_GetItem(value, 0)), PyTuple_GetItem(value, 1));
  }
  if (!PyList_Check(value)) return {};
  c10::impl::GenericList list(c10::AnyType::get());
  ForEach(value, [&](PyObject* item) { list.push_back(Read(item).value); });
  return {list};
}

}  // namespace

Claim ReadClaim(PyObject* claim) {
  PyObject* op = nullptr;
  PyObject* arguments = nullptr;
  PyObject* results = nullptr;
  int allow_tf32 = 0;
  const char* standard = nullptr;
  if (PyArg_ParseTuple(claim, "UOOpz", &op, &arguments, &results, &allow_tf32, &standard) == 0) {
    throw PythonError();
  }
  if (standard != nullptr && !FindStandard(standard)) {
    PyErr_SetString(PyExc_ValueError, NoSuchStandard(standard).c_str());
    throw PythonError();
  }
  Claim out{.op = Text(op),
            .allow_tf32 = allow_tf32 != 0,
            .standard = standard != nullptr ? standard : ""};
  ForEach(arguments, [&](PyObject* argument) {
    auto [value, type] = Read(PyTuple_GetItem(argument, 1));
    out.arguments.push_back({Text(PyTuple_GetItem(argument, 0)), std::move(value), std::move(type),
                             Read(PyTuple_GetItem(argument, 2)).value});
  });
  ForEach(results, [&](PyObject* result) { out.results.push_back(Read(result).value); });
  return out;
}

}  // namespace opjudge::python
