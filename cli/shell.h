#pragma once

#include <span>
#include <string>

namespace opjudge {

// What a POSIX shell reads as exactly these words.
std::string ShellCommand(std::span<const std::string> words);

}  // namespace opjudge
