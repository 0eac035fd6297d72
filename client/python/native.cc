// The extension module opjudge._native. _native.pyi describes its functions.

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/capture/agent_process.h"
#include "client/capture/hook.h"
#include "client/capture/session.h"
#include "client/python/frame_locator.h"
#include "client/python/object.h"
#include "client/python/values.h"

namespace opjudge::python {
namespace {

constexpr const char* kHandleName = "opjudge.handle";
// How soon a wait notices Ctrl-C.
constexpr std::chrono::milliseconds kSignalInterval{100};

PyObject* error_type = nullptr;

using Handle = std::shared_ptr<void>;

Handle& HandleIn(PyObject* capsule) {
  auto* handle = static_cast<Handle*>(PyCapsule_GetPointer(capsule, kHandleName));
  if (handle == nullptr) throw PythonError();
  return *handle;
}

Object Wrap(Handle handle) {
  return Own(PyCapsule_New(new Handle(std::move(handle)), kHandleName,
                           [](PyObject* capsule) { delete &HandleIn(capsule); }));
}

std::shared_ptr<Session> SessionIn(PyObject* capsule) {
  if (HandleIn(capsule) == nullptr) throw std::runtime_error("this Judge is closed");
  return std::static_pointer_cast<Session>(HandleIn(capsule));
}

Object None() { return Retain(Py_None); }

Object StartAgent(PyObject* words) {
  std::vector<std::string> command;
  ForEach(words, [&](PyObject* word) {
    command.emplace_back(PyBytes_AsString(Own(PyUnicode_EncodeFSDefault(word)).get()));
  });
  std::shared_ptr<AgentProcess> agent;
  {
    const ReleasedGil released;
    agent = std::make_shared<AgentProcess>(command);
  }
  return Own(Py_BuildValue("Oss", Wrap(agent).get(), agent->name().c_str(), agent->run().c_str()));
}

Object OpenSession(PyObject* agent) {
  // Never freed: a thread may be inside an operator when the interpreter ends.
  static FrameLocator* locator = nullptr;
  if (locator == nullptr) {
    locator = new FrameLocator(Own(PyImport_ImportModule("opjudge._stack")).get());
  }
  return Wrap(std::make_shared<Session>(Text(agent), locator));
}

Object StartCapture(PyObject* session) {
  return Wrap(std::make_shared<Capture>(SessionIn(session)));
}

Object Release(PyObject* capsule) {
  Handle handle = std::move(HandleIn(capsule));
  {
    const ReleasedGil released;
    handle.reset();
  }
  return None();
}

Object Check(PyObject* session_and_claim) {
  const std::shared_ptr<Session> session = SessionIn(PyTuple_GetItem(session_and_claim, 0));
  const Claim claim = ReadClaim(PyTuple_GetItem(session_and_claim, 1));
  std::string id;
  {
    const ReleasedGil released;
    id = SendClaim(*session, claim);
  }
  return Own(PyUnicode_FromString(id.c_str()));
}

Object Wait(PyObject* session) {
  const std::shared_ptr<Outbox> outbox = SessionIn(session)->outbox_if_connected();
  if (outbox == nullptr) return None();
  std::optional<uint64_t> calls;
  while (true) {
    {
      const ReleasedGil released;
      if (!calls) calls = outbox->Flush();
      if (outbox->Await(*calls, kSignalInterval)) break;
    }
    if (PyErr_CheckSignals() != 0) throw PythonError();
  }
  return None();
}

Object DeclareRank(PyObject* rank) {
  SetRank(PyLong_AsUnsignedLong(rank));
  return None();
}

template <Object (*Function)(PyObject*)>
PyObject* Exported(PyObject* /*module*/, PyObject* argument) {
  try {
    return Function(argument).release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::exception& error) {
    PyErr_Format(error_type, "%s", error.what());
    return nullptr;
  }
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
PyMethodDef methods[] = {
    {"start_agent", Exported<StartAgent>, METH_O},
    {"open_session", Exported<OpenSession>, METH_O},
    {"start_capture", Exported<StartCapture>, METH_O},
    {"release", Exported<Release>, METH_O},
    {"check", Exported<Check>, METH_VARARGS},
    {"wait", Exported<Wait>, METH_O},
    {"set_rank", Exported<DeclareRank>, METH_O},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "opjudge._native", nullptr, -1, methods};

}  // namespace
}  // namespace opjudge::python

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
PyMODINIT_FUNC PyInit__native() {
  using opjudge::python::error_type;
  PyObject* module = PyModule_Create(&opjudge::python::definition);
  error_type = PyErr_NewExceptionWithDoc(
      "opjudge.Error", "The check could not be carried out. A wrong operator is not an error.",
      PyExc_RuntimeError, nullptr);
  if (module == nullptr || PyModule_AddObjectRef(module, "Error", error_type) != 0) return nullptr;
  return module;
}
