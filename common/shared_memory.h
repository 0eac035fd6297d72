// Memory that several processes map. It is sparse: only pages that were written cost anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/file_descriptor.h"

namespace opjudge {

class SharedMemory {
 public:
  enum class Access : std::uint8_t { kRead, kReadWrite };

  // Both throw std::system_error. A forked child does not inherit the mapping.
  static std::shared_ptr<SharedMemory> Create(uint64_t size);
  static std::shared_ptr<SharedMemory> Map(FileDescriptor file, Access access);

  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return data_; }
  uint64_t size() const { return size_; }
  int fd() const { return file_.get(); }

  // Returns the pages of this range to the system. They read as zeros afterwards, in every process.
  void Discard(uint64_t offset, uint64_t size) const;

 private:
  SharedMemory(FileDescriptor file, std::byte* data, uint64_t size)
      : file_(std::move(file)), data_(data), size_(size) {}

  FileDescriptor file_;
  std::byte* data_;
  uint64_t size_;
};

}  // namespace opjudge
