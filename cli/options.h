// What the flags of each command say.
#pragma once

#include <string>
#include <vector>

#include "common/tls/identity.h"

namespace opjudge {

// For `run` and `agent`.
struct JudgingOptions {
  // Empty for an embedded server.
  std::string server;
  TlsOptions tls;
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

}  // namespace opjudge
