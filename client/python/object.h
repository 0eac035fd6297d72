// Python's stable ABI, so that one build serves every Python from 3.10 on.
#pragma once

#define Py_LIMITED_API 0x030A0000  // NOLINT(readability-identifier-naming)
#include <Python.h>

#include <exception>
#include <memory>
#include <string>

namespace opjudge::python {

// Python has an exception set, which should propagate.
class PythonError : public std::exception {};

struct Decref {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Object = std::unique_ptr<PyObject, Decref>;

// Takes over a new reference. Throws PythonError for null.
inline Object Own(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Object(object);
}

inline Object Retain(PyObject* object) { return Own(Py_XNewRef(object)); }

inline Object Attribute(PyObject* object, const char* name) {
  return Own(PyObject_GetAttrString(object, name));
}

// Lone surrogates, which stand for a path's undecodable bytes, become escapes.
inline std::string Text(PyObject* text) {
  const Object bytes = Own(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  return {PyBytes_AsString(bytes.get()), static_cast<std::size_t>(PyBytes_Size(bytes.get()))};
}

// Calls `visit` with each item of a list.
void ForEach(PyObject* list, const auto& visit) {
  for (Py_ssize_t index = 0; index < PyList_Size(list); ++index) visit(PyList_GetItem(list, index));
  if (PyErr_Occurred() != nullptr) throw PythonError();
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { PyEval_RestoreThread(state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace opjudge::python
