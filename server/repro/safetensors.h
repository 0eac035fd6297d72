// Writes an evidence's arrays as a safetensors file.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "proto/opjudge/v1/evidence.pb.h"

namespace opjudge {

// `names` has one for each array, and `data` the values of all. An array whose dtype the format
// lacks is written as its bytes.
absl::Status WriteSafetensors(const v1::Evidence& evidence, std::span<const std::string> names,
                              std::string_view data, std::ostream& out);

}  // namespace opjudge
