// What an exception from libtorch means to the user.
#pragma once

#include <exception>
#include <new>
#include <string>
#include <string_view>

namespace opjudge {

inline bool IsOutOfMemory(const std::exception& error) {
  const std::string_view text = error.what();
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         text.contains("DefaultCPUAllocator") || text.contains("size calculation overflowed");
}

// Without the stack trace, and short enough for a table.
inline std::string FirstLine(const std::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find('\n')).substr(0, 200));
}

// For what only adds to a verdict, and must not cost it.
void IfPossible(const auto& step) {
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace opjudge
