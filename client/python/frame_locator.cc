#include "client/python/frame_locator.h"

#include <utility>

#include "client/python/callback.h"

namespace opjudge::python {
namespace {

PyFrameObject* AsFrame(PyObject* frame) { return reinterpret_cast<PyFrameObject*>(frame); }

}  // namespace

FrameLocator::FrameLocator(PyObject* stack)
    : role_of_(Attribute(stack, "role_of")),
      name_module_(Attribute(stack, "name_module")),
      module_paths_(Attribute(stack, "module_paths")),
      f_back_(Own(PyUnicode_InternFromString("f_back"))),
      f_locals_(Own(PyUnicode_InternFromString("f_locals"))),
      self_(Own(PyUnicode_InternFromString("self"))) {}

const Site* FrameLocator::LocateWithGil(bool recomputation) {
  const Site* site = nullptr;
  EnterPython([&] { site = Walk(recomputation); });
  return site;
}

const Site* FrameLocator::Walk(bool recomputation) {
  const Code* user_code = nullptr;
  int line = 0;
  Object module_frame;
  bool accepted = !recomputation;
  bool in_closure = false;
  Object frame(Py_XNewRef(reinterpret_cast<PyObject*>(PyEval_GetFrame())));
  while (frame != nullptr && frame.get() != Py_None && !(user_code && module_frame && accepted)) {
    const Code& code = CodeOf(frame.get());
    if (code.role == Role::kCompiler) return Intern({.source = "<torch.compile>"});
    if (code.role == Role::kBackward && !accepted) break;
    if (code.role == Role::kCheckpoint) accepted = true;
    if (code.role == Role::kStep && user_code != nullptr) in_closure = true;
    if (code.role == Role::kModuleCall && !module_frame) module_frame = Retain(frame.get());
    if (code.role == Role::kUser && user_code == nullptr) {
      user_code = &code;
      line = PyFrame_GetLineNumber(AsFrame(frame.get()));
    }
    frame = Own(PyObject_GetAttr(frame.get(), f_back_.get()));
  }
  if (!accepted) return nullptr;

  Object path = module_frame ? ModulePath(module_frame.get()) : nullptr;
  // A closure computes the loss on behalf of the model's root.
  const bool in_module = path != nullptr || in_closure;
  const std::tuple key(user_code, line, path.get(), in_module);
  if (const auto known = sites_.find(key); known != sites_.end()) return known->second.first;
  const Site* site =
      Intern({.module = path ? Text(path.get()) : "",
              .source = user_code ? user_code->file + ":" + std::to_string(line) : "",
              .in_module = in_module});
  sites_.try_emplace(key, site, std::move(path));
  return site;
}

const FrameLocator::Code& FrameLocator::CodeOf(PyObject* frame) {
  Object code = Own(reinterpret_cast<PyObject*>(PyFrame_GetCode(AsFrame(frame))));
  PyObject* address = code.get();
  if (const auto known = codes_.find(address); known != codes_.end()) return known->second;
  const Object role = CallUncompiled(role_of_.get(), address);
  Code described{std::move(code), static_cast<Role>(PyLong_AsLong(role.get())),
                 Text(Attribute(address, "co_filename").get())};
  return codes_.try_emplace(address, std::move(described)).first->second;
}

const void* FrameLocator::Optimizer() {
  const void* optimizer = nullptr;
  EnterPython([&] {
    Object frame(Py_XNewRef(reinterpret_cast<PyObject*>(PyEval_GetFrame())));
    while (frame != nullptr && frame.get() != Py_None && optimizer == nullptr) {
      if (CodeOf(frame.get()).role == Role::kOptimizerCall) optimizer = SelfOf(frame.get()).get();
      frame = Own(PyObject_GetAttr(frame.get(), f_back_.get()));
    }
  });
  return optimizer;
}

Object FrameLocator::SelfOf(PyObject* frame) const {
  const Object locals = Own(PyObject_GetAttr(frame, f_locals_.get()));
  return Own(PyObject_GetItem(locals.get(), self_.get()));
}

Object FrameLocator::ModulePath(PyObject* frame) {
  const Object module = SelfOf(frame);
  const Object id = Own(PyLong_FromVoidPtr(module.get()));
  if (PyObject* path = PyDict_GetItem(module_paths_.get(), id.get())) return Retain(path);
  return CallUncompiled(name_module_.get(), frame);
}

}  // namespace opjudge::python
