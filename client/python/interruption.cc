#include "client/python/interruption.h"

namespace opjudge::python {
namespace {

PyObject* Exit(PyObject* self, PyObject* exception) {
  const Object leave(PyObject_GetAttrString(self, "_leave"));
  if (leave == nullptr) return nullptr;
  PyObject* result = PyObject_CallObject(leave.get(), exception);
  if (result != nullptr || PyErr_ExceptionMatches(InterruptionType()) == 0) return result;
  PyErr_Clear();
  return PyObject_CallObject(leave.get(), exception);
}

}  // namespace

PyObject* InterruptionType() {
  static PyObject* const kType =
      PyErr_NewException("opjudge.Interruption", PyExc_BaseException, nullptr);
  return kType;
}

std::function<void()> Interrupter() {
  return [thread = PyThread_get_thread_ident()] {
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyThreadState_SetAsyncExc(thread, InterruptionType());
    PyGILState_Release(gil);
  };
}

PyObject* NewExitMethod() {
  static PyMethodDef definition = {"__exit__", Exit, METH_VARARGS};
  return PyDescr_NewMethod(&PyBaseObject_Type, &definition);
}

}  // namespace opjudge::python
