#include "msprobe/offline/known_apis.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "msprobe/offline/api_table.h"

namespace opjudge::msprobe {
namespace {

using Names = absl::flat_hash_set<std::string>;

constexpr size_t kMaxIndexDigits = 20;

Names Expand(std::string_view list) {
  Names names;
  for (std::string_view name : absl::StrSplit(list, ' ', absl::SkipEmpty())) {
    if (absl::ConsumeSuffix(&name, "?")) names.insert(absl::StrCat(name, "_"));
    names.emplace(name);
  }
  return names;
}

template <const std::string_view& List>
bool Lists(std::string_view name) {
  static const auto& names = *new auto(Expand(List));
  return names.contains(name);
}

}  // namespace

std::optional<NameParts> NameParts::Parse(std::string_view name) {
  const size_t last_dot = name.rfind('.');
  if (last_dot == std::string_view::npos) return std::nullopt;
  const std::string_view index = name.substr(last_dot + 1);
  name = name.substr(0, last_dot);
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || index.empty() || index.size() > kMaxIndexDigits ||
      !std::ranges::all_of(index, absl::ascii_isdigit)) {
    return std::nullopt;
  }
  return NameParts{name.substr(0, dot), name.substr(dot + 1)};
}

std::string_view WhyNotReplayed(const NameParts& name) {
  if (name.space == "Distributed") return "a collective needs the other ranks";
  if (Lists<kRecordedSpaces>(name.space)) return "APIs of this kind are recorded, not replayed";
  if (Lists<kUnreplayableApis>(name.api)) return "it only moves or allocates a tensor";
  const bool is_known = name.space == "NPU"
                            ? Lists<kAscendApis>(name.api)
                            : Lists<kTorchSpaces>(name.space) && Lists<kTorchApis>(name.api);
  return is_known ? "" : "it is not in the table of known APIs; judge it with `opjudge run`";
}

bool IsKnownApi(std::string_view api) {
  return Lists<kTorchApis>(api) || Lists<kUnreplayableApis>(api) || Lists<kAscendApis>(api) ||
         Lists<kCollectiveApis>(api);
}

}  // namespace opjudge::msprobe
