// Runs Python from inside an operator call, unnoticed by the program.
#pragma once

#include <functional>
#include <string>

#include "client/python/object.h"

namespace opjudge::python {

// Runs `work` with the GIL, if this is a thread of Python's. It may throw PythonError.
void EnterPython(const std::function<void()>& work);

// Clears the exception that this thread has pending, if any, and returns its text.
std::string TakePendingError();

// Needs the GIL. Throws PythonError.
Object CallUncompiled(PyObject* function, PyObject* argument);

}  // namespace opjudge::python
