#include "server/report/names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"

namespace opjudge {

absl::flat_hash_map<int, std::string> internal::ShortNames(
    const google::protobuf::EnumDescriptor& type) {
  // By convention the first value is PREFIX_UNSPECIFIED.
  const std::string_view prefix = absl::StripSuffix(type.value(0)->name(), "UNSPECIFIED");
  absl::flat_hash_map<int, std::string> names = {{0, ""}};
  for (int i = 1; i < type.value_count(); ++i) {
    const auto& value = *type.value(i);
    names.emplace(value.number(), absl::AsciiStrToLower(absl::StripPrefix(value.name(), prefix)));
  }
  return names;
}

std::string CallId(std::string_view client, uint64_t sequence) {
  return absl::StrCat(client, "-", sequence);
}

}  // namespace opjudge
