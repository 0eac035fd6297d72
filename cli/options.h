// What the flags of each command say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opjudge {

// For `run` and `agent`.
struct JudgingOptions {
  // Empty for an embedded server.
  std::string server;
  std::string tls;
  // Empty for a private one.
  std::string database;
  int workers = 0;
  std::vector<std::string> plugins;
  std::string run_id;
  std::string standard = "calibrated";
  std::string json;
};

struct RunOptions {
  JudgingOptions judging;
  // As Selection::Parse reads it.
  std::string selection;
  bool fail_fast = false;
  std::vector<std::string> command;
};

struct ServeOptions {
  std::string listen;
  std::string tls;
  std::string database;
  std::string device = "cpu";
  std::vector<std::string> plugins;
  // For these three, 0 leaves the server's default.
  int workers = 0;
  uint64_t window_bytes = 0;
  double call_timeout_seconds = 0;
};

}  // namespace opjudge
