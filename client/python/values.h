// Reads the plain form into which opjudge._claim puts a call.
#pragma once

#include "client/capture/claim.h"
#include "client/python/object.h"

namespace opjudge::python {

// Throws PythonError.
Claim ReadClaim(PyObject* claim);

}  // namespace opjudge::python
