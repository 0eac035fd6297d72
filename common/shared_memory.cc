#include "common/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

namespace opjudge {

std::shared_ptr<SharedMemory> SharedMemory::Create(uint64_t size) {
  // Unlike a file in /dev/shm, this is not bound by a container's small default size for it.
  FileDescriptor file(memfd_create("opjudge", MFD_CLOEXEC));
  if (!file.valid() || ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create shared memory");
  }
  return Map(std::move(file), Access::kReadWrite);
}

std::shared_ptr<SharedMemory> SharedMemory::Map(FileDescriptor file, Access access) {
  struct stat status{};
  void* data = MAP_FAILED;
  if (fstat(file.get(), &status) == 0) {
    const int protection = access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE;
    data = mmap(nullptr, status.st_size, protection, MAP_SHARED | MAP_NORESERVE, file.get(), 0);
  }
  if (data == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot map shared memory (is `ulimit -v` set?)");
  }
  madvise(data, status.st_size, MADV_DONTFORK);
  madvise(data, status.st_size, MADV_DONTDUMP);
  return std::shared_ptr<SharedMemory>(
      new SharedMemory(std::move(file), static_cast<std::byte*>(data), status.st_size));
}

SharedMemory::~SharedMemory() { munmap(data_, size_); }

void SharedMemory::Discard(uint64_t offset, uint64_t size) const {
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

}  // namespace opjudge
