// `run_ut` on calls that opjudge has captured: as the online server, or from a recording.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "msprobe/config/config.h"

namespace opjudge::msprobe {

// The recording that the value of -api_info stands for: its folder, or the dump.json that
// `PrecisionDebugger` leaves beside it. Empty for anything else, such as a dump of msprobe's.
std::optional<std::filesystem::path> FindRecording(const std::filesystem::path& api_info);

struct CapturedCheck {
  CheckingConfig config;
  // From `FindRecording`. Empty if `config.is_online`.
  std::filesystem::path recording;
  std::filesystem::path out_path = "./";
  std::string standard = "msprobe";
  // For an encrypted key. If empty, the passphrase is asked for on the terminal.
  std::string passphrase_file;
};

// Writes the CSV files, prints the summary or the error, and returns the exit status. Call it
// before any thread has started.
int CheckCapturedCalls(const CapturedCheck& check);

}  // namespace opjudge::msprobe
