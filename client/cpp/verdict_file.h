// The verdicts that an agent writes with --json.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "client/cpp/judge.h"

namespace opjudge {

// Not thread-safe.
class VerdictFile {
 public:
  // Creates a private file. Throws std::system_error.
  VerdictFile();
  VerdictFile(const VerdictFile&) = delete;
  VerdictFile& operator=(const VerdictFile&) = delete;
  ~VerdictFile() { Unlink(); }

  const std::string& path() const { return path_; }
  // For when the agent has it open.
  void Unlink();

  // All that are whole so far.
  const std::vector<Verdict>& Read();

 private:
  std::string path_;
  std::ifstream lines_;
  std::string partial_line_;
  std::vector<Verdict> verdicts_;
};

}  // namespace opjudge
