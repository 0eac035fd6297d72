// The extension module opjudge._native. _native.pyi describes its functions.

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/capture/agent_process.h"
#include "client/capture/hook.h"
#include "client/capture/numerics.h"
#include "client/capture/output_log.h"
#include "client/capture/session.h"
#include "client/python/callback.h"
#include "client/python/frame_locator.h"
#include "client/python/interruption.h"
#include "client/python/object.h"
#include "client/python/values.h"

namespace opjudge::python {
namespace {

constexpr const char* kHandleName = "opjudge.handle";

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

void WithoutGil(const auto& work) {
  const ReleasedGil released;
  work();
}

Object StartAgent(PyObject* words) {
  std::vector<std::string> command;
  ForEach(words, [&](PyObject* word) {
    command.emplace_back(PyBytes_AsString(Own(PyUnicode_EncodeFSDefault(word)).get()));
  });
  std::shared_ptr<AgentProcess> agent;
  WithoutGil([&] { agent = std::make_shared<AgentProcess>(command); });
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

Object StartCapture(PyObject* arguments) {
  Capture::Options options{.selection = Text(PyTuple_GetItem(arguments, 1))};
  if (PyTuple_GetItem(arguments, 2) == Py_True) options.on_failure = Interrupter();
  return Wrap(
      std::make_shared<Capture>(SessionIn(PyTuple_GetItem(arguments, 0)), std::move(options)));
}

Object Release(PyObject* capsule) {
  Handle handle = std::move(HandleIn(capsule));
  WithoutGil([&] { handle.reset(); });
  return None();
}

Object Check(PyObject* session_and_claim) {
  const std::shared_ptr<Session> session = SessionIn(PyTuple_GetItem(session_and_claim, 0));
  const Claim claim = ReadClaim(PyTuple_GetItem(session_and_claim, 1));
  std::string id;
  WithoutGil([&] { id = SendClaim(*session, claim); });
  return Own(PyUnicode_FromString(id.c_str()));
}

Object Wait(PyObject* handle) {
  const std::shared_ptr<Session> session = SessionIn(handle);
  WithoutGil([&] {
    session->AwaitVerdicts([] {
      const PyGILState_STATE gil = PyGILState_Ensure();
      const bool interrupted = PyErr_CheckSignals() != 0;
      PyGILState_Release(gil);
      if (interrupted) throw PythonError();
    });
  });
  return None();
}

Object Drain(PyObject* /*unused*/) {
  if (const std::shared_ptr<Session> session = CurrentSession())
    WithoutGil([&] { session->Drain(); });
  return None();
}

Object End(PyObject* handle) {
  const std::shared_ptr<Session> session = SessionIn(handle);
  WithoutGil([&] { session->End(); });
  return None();
}

Object Tallies(PyObject* session) {
  Object list = Own(PyList_New(0));
  if (const Line* line = SessionIn(session)->line_if_connected()) {
    for (const Ledger::Tally& tally : line->outbox.ledger().tallies()) {
      const std::string what(tally.what.view());
      const Object item = Own(Py_BuildValue(
          "iNK", tally.kind, PyUnicode_DecodeUTF8(what.data(), std::ssize(what), "replace"),
          static_cast<unsigned long long>(tally.count)));
      PyList_Append(list.get(), item.get());
    }
  }
  return list;
}

Object LogOutputs(PyObject* session) {
  StartOutputLog();
  return Own(PyUnicode_FromString(SessionIn(session)->line().outbox.client().c_str()));
}

Object TakeOutputs(PyObject* /*unused*/) {
  Object calls = Own(PyList_New(0));
  for (const LoggedCall& call : TakeLoggedCalls()) {
    const Object outputs = Own(PyList_New(0));
    for (const auto& [storage, elements] : call) {
      const Object output = Own(Py_BuildValue("NL", PyLong_FromVoidPtr(const_cast<void*>(storage)),
                                              static_cast<long long>(elements)));
      PyList_Append(outputs.get(), output.get());
    }
    PyList_Append(calls.get(), outputs.get());
  }
  return calls;
}

Object MarkStep(PyObject* handle) {
  const std::shared_ptr<Session> session = handle == Py_None ? CurrentSession() : SessionIn(handle);
  if (session != nullptr) session->steps().Mark();
  ReconsiderCapture();
  return None();
}

Object NoteRegion(PyObject* what) {
  CountRegion(Text(what));
  return None();
}

Object NoteRecording(PyObject* recording) {
  SetRecordingGraph(recording == Py_True);
  return None();
}

Object WatchHf32(PyObject* function) {
  static PyObject* read_switches = nullptr;
  read_switches = Py_NewRef(function);
  SetBackendReader([] {
    EnterPython([] {
      const Object switches = CallUncompiled(read_switches, Py_None);
      DeclareHf32(PyTuple_GetItem(switches.get(), 0) == Py_True,
                  PyTuple_GetItem(switches.get(), 1) == Py_True);
    });
  });
  return None();
}

Object NoteAccelerator(PyObject* /*unused*/) {
  DeclareAccelerator();
  return None();
}

Object DeclareRank(PyObject* rank) {
  if (rank != Py_None) SetRank(PyLong_AsUnsignedLong(rank));
  ReconsiderCapture();
  return None();
}

template <Object (*Function)(PyObject*)>
PyObject* Exported(PyObject* /*module*/, PyObject* argument) {
  try {
    return Function(argument).release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::invalid_argument& error) {
    PyErr_Format(PyExc_ValueError, "%s", error.what());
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
    {"start_capture", Exported<StartCapture>, METH_VARARGS},
    {"release", Exported<Release>, METH_O},
    {"check", Exported<Check>, METH_VARARGS},
    {"wait", Exported<Wait>, METH_O},
    {"drain", Exported<Drain>, METH_NOARGS},
    {"end", Exported<End>, METH_O},
    {"tallies", Exported<Tallies>, METH_O},
    {"log_outputs", Exported<LogOutputs>, METH_O},
    {"take_outputs", Exported<TakeOutputs>, METH_NOARGS},
    {"mark_step", Exported<MarkStep>, METH_O},
    {"count_region", Exported<NoteRegion>, METH_O},
    {"set_recording_graph", Exported<NoteRecording>, METH_O},
    {"declare_accelerator", Exported<NoteAccelerator>, METH_NOARGS},
    {"watch_hf32", Exported<WatchHf32>, METH_O},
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
  const opjudge::python::Object exit_method(opjudge::python::NewExitMethod());
  if (module == nullptr || PyModule_AddObjectRef(module, "Error", error_type) != 0 ||
      PyModule_AddObjectRef(module, "Interruption", opjudge::python::InterruptionType()) != 0 ||
      PyModule_AddObjectRef(module, "exit_method", exit_method.get()) != 0) {
    return nullptr;
  }
  return module;
}
