// Finds a call's source line and module on the Python stack.
//
// Hooks on modules would show in the user's program: they slow every module down, and change what
// torch.compile does. The stack already says which module is running.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "client/capture/site.h"
#include "client/python/callback.h"
#include "client/python/object.h"

namespace opjudge::python {

// The GIL guards all its state.
class FrameLocator final : public Locator {
 public:
  // `stack` is the module opjudge._stack.
  explicit FrameLocator(PyObject* stack);

  const Site* Locate() override { return LocateWithGil(/*recomputation=*/false); }
  const Site* LocateRecomputation() override { return LocateWithGil(/*recomputation=*/true); }
  const void* Optimizer() override;
  std::string TakeError() override { return TakePendingError(); }

 private:
  // As opjudge._stack.Role.
  enum class Role : std::uint8_t {
    kUser,
    kLibrary,
    kModuleCall,
    kCheckpoint,
    kBackward,
    kStep,
    kCompiler,
    kOptimizerCall,
  };

  struct Code {
    Object object;  // keeps the address from being used again
    Role role;
    std::string file;
  };

  const Site* LocateWithGil(bool recomputation);
  const Site* Walk(bool recomputation);
  const Code& CodeOf(PyObject* frame);
  Object SelfOf(PyObject* frame) const;
  Object ModulePath(PyObject* frame);

  Object role_of_;
  Object name_module_;
  Object module_paths_;
  Object f_back_;
  Object f_locals_;
  Object self_;
  std::unordered_map<PyObject*, Code> codes_;
  // By code, line, module path and `in_module`. Paths are interned, and kept alive here.
  std::map<std::tuple<const Code*, int, PyObject*, bool>, std::pair<const Site*, Object>> sites_;
};

}  // namespace opjudge::python
