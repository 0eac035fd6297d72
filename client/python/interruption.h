// How `fail_fast` breaks into a running block. All of it needs the GIL.
#pragma once

#include <functional>

#include "client/python/object.h"

namespace opjudge::python {

// The exception class, borrowed. Null, with an error set, if it cannot be made.
PyObject* InterruptionType();

// The result raises an Interruption in the thread that is calling now, as soon as Python heeds it.
// It takes the GIL itself.
std::function<void()> Interrupter();

// A method for use as `__exit__`, which passes its arguments on to `self._leave`. Python may heed
// an Interruption just as that begins, where no `try` of its own reaches, so it is then called
// again. Null, with an error set, if it cannot be made.
PyObject* NewExitMethod();

}  // namespace opjudge::python
