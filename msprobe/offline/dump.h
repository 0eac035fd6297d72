// Finds the entries of a dump.json, without holding their contents.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace opjudge::msprobe {

struct DumpEntry {
  enum class State : std::uint8_t { kAbsent, kWhole, kBroken };

  State state = State::kAbsent;
  // The bytes of the file in which its object is the first.
  uint64_t offset = 0;
  uint64_t size = 0;
  // Equal for entries whose arguments differ only in the values of tensors.
  uint64_t signature = 0;
};

struct DumpedApi {
  // Such as "Functional.linear.0".
  std::string name;
  DumpEntry forward;
  DumpEntry backward;
};

struct Dump {
  // A damaged file gives what comes before the damage, unless that is no API at all.
  static absl::StatusOr<Dump> Read(const std::filesystem::path& path);

  std::filesystem::path path;
  std::string dump_data_dir;
  // Those with a forward entry, in their order.
  std::vector<DumpedApi> apis;
  // A line for each thing that leaves a check of this dump incomplete.
  std::vector<std::string> gaps;
};

}  // namespace opjudge::msprobe
