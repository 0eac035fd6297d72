// Turns evidence into the script that reproduces its fault.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/opjudge/v1/evidence.pb.h"

namespace opjudge {

struct Script {
  std::string text;
  // Under which it looks for each of the evidence's arrays.
  std::vector<std::string> array_names;
};

// `pattern` is the path of repro.py.in. All text of the evidence ends up in string literals.
absl::StatusOr<Script> WriteScript(const v1::Evidence& evidence, std::string_view id,
                                   const std::filesystem::path& pattern);

}  // namespace opjudge
