#include "client/python/callback.h"

#include "client/python/interruption.h"

namespace opjudge::python {
namespace {

// A signal handler may run inside our Python code. What it raises to end the program
// (KeyboardInterrupt, SystemExit) is the user's, and is raised again in the user's code.
void DismissError() {
  if (PyErr_ExceptionMatches(PyExc_Exception) != 0) return PyErr_Clear();
  // What follows reaches the main thread, but this is meant for the one that it has struck.
  if (PyErr_ExceptionMatches(InterruptionType()) != 0) {
    PyErr_Clear();
    return Interrupter()();
  }
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_DecRef(type);
  Py_DecRef(traceback);
  Py_AddPendingCall(
      [](void* pending) {
        const Object error(static_cast<PyObject*>(pending));
        PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
        return -1;
      },
      value);
}

// A thread that Python never ran has no stack, and may hold locks that forbid taking the GIL.
bool IsPythonThread() {
  return Py_IsInitialized() != 0 && PyGILState_GetThisThreadState() != nullptr;
}

}  // namespace

std::string TakePendingError() {
  if (!IsPythonThread()) return "";
  const PyGILState_STATE gil = PyGILState_Ensure();
  std::string text;
  if (PyErr_Occurred() != nullptr) {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    const Object words(PyObject_Str(value != nullptr ? value : type));
    const char* bytes = words != nullptr ? PyUnicode_AsUTF8AndSize(words.get(), nullptr) : nullptr;
    text = bytes != nullptr && *bytes != '\0' ? bytes : "the rerun raised an exception";
    PyErr_Restore(type, value, traceback);
    DismissError();
  }
  PyGILState_Release(gil);
  return text;
}

void EnterPython(const std::function<void()>& work) {
  if (!IsPythonThread()) return;
  const PyGILState_STATE gil = PyGILState_Ensure();
  try {
    if (PyErr_Occurred() == nullptr) work();
  } catch (const PythonError&) {
    DismissError();
  }
  PyGILState_Release(gil);
}

// Between two graphs of a compiled function, Dynamo would try to compile our code as well.
Object CallUncompiled(PyObject* function, PyObject* argument) {
  const auto call = [](PyObject* callable, PyObject* only) {
    return PyObject_CallFunctionObjArgs(callable, only, nullptr);
  };
  Object set_eval_frame = Retain(PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C"));
  for (const char* name : {"_dynamo", "eval_frame", "set_eval_frame"}) {
    set_eval_frame = Attribute(set_eval_frame.get(), name);
  }
  const Object compiler = Own(call(set_eval_frame.get(), Py_None));
  PyObject* result = call(function, argument);
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  Py_DecRef(call(set_eval_frame.get(), compiler.get()));
  PyErr_Restore(type, value, traceback);
  return Own(result);
}

}  // namespace opjudge::python
