// `run_ut` and its kin on a dump of msprobe's.
#pragma once

#include <string>

#include "msprobe/config/config.h"
#include "msprobe/offline/replay.h"

namespace opjudge::msprobe {

struct AccuracyCheck {
  std::string dump;
  CheckingConfig config;
  // With no database and no server, the verdicts go beside the CSV files.
  ReplayOptions replay;
  std::string out_path = "./";
  // The result file of a check to go on with, or empty.
  std::string resumed;
  bool drop_repeats = false;
  bool save_error_data = false;
};

// Writes the CSV files, prints the summary or the error, and returns the exit status.
int CheckAccuracy(AccuracyCheck check);

}  // namespace opjudge::msprobe
