// Finds the other parts of the package from this program's own path, PACKAGE/bin/opjudge.
#pragma once

#include <filesystem>

namespace opjudge {

inline std::filesystem::path ProgramFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

inline std::filesystem::path WorkerProgram() { return ProgramFolder() / "opjudge-worker"; }

inline std::filesystem::path AssetFolder() { return ProgramFolder().parent_path() / "share"; }

// On PYTHONPATH, its sitecustomize.py starts the capture.
inline std::filesystem::path BootFolder() { return ProgramFolder().parent_path() / "_boot"; }

}  // namespace opjudge
