// What a worker must know of a kind of GPU. All else goes through libtorch's neutral interfaces, so
// the tests link a simulated one in place of cuda_backend.cc. Errors are for the user.
#pragma once

#include <c10/core/DeviceType.h>

#include <filesystem>
#include <memory>

#include "server/replay/meter.h"

namespace opjudge {

// Loads its libraries, before any other use of libtorch. It neither opens a GPU nor starts a
// thread.
c10::DeviceType LoadBackend();

std::unique_ptr<Meter> OpenMeter(int device_index);

// `lib/` beside the worker's `bin/`.
inline std::filesystem::path OwnLibraryFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib";
}

}  // namespace opjudge
