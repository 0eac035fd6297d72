// The names under which users see things.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace opjudge {
namespace internal {

absl::flat_hash_map<int, std::string> ShortNames(const google::protobuf::EnumDescriptor& type);

}  // namespace internal

// Turns CAUSE_NO_RULE into "no_rule", an unspecified value into "", and one from a newer peer into
// "unknown".
template <typename Enum>
std::string_view EnumName(Enum value) {
  static const auto& names =
      *new auto(internal::ShortNames(*google::protobuf::GetEnumDescriptor<Enum>()));
  const auto found = names.find(value);
  return found != names.end() ? std::string_view(found->second) : "unknown";
}

std::string CallId(std::string_view client, uint64_t sequence);

}  // namespace opjudge
