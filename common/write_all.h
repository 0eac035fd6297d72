#pragma once

#include <unistd.h>

#include <string_view>

namespace opjudge {

// Writes the bytes, and leaves in `bytes` those that it could not. If false, `errno` says why.
inline bool WriteAll(int file, std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace opjudge
