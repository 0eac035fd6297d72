// Confines this process, with all its threads and for good, by a list of allowed system calls. The
// others fail with EPERM. It needs no privilege, and grants root no more than anyone else.
#pragma once

#include <cstdint>
#include <span>

namespace opjudge {

enum class Confinement : std::uint8_t {
  // As kSealed, but files can be read, so that libraries can be loaded.
  kLoading,
  // The process can compute, and use the descriptors that it has. It can open nothing, and can
  // neither start, signal nor inspect a process. Its address space is not limited.
  kSealed,
};

// Throws std::system_error if the kernel or a container forbids it.
void Confine(Confinement confinement);

// In place of that, for a process that has one thread so far. It can then use GPUs, and read
// `plugins`, the folders of its loaded libraries and the system's description. It can change no
// file, and reaches no network and no other process. Throws as `Confine` does.
void ConfineForGpu(std::span<char*> plugins);

}  // namespace opjudge
