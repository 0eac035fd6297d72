#include "msprobe/offline/plan.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "msprobe/offline/known_apis.h"

namespace opjudge::msprobe {
namespace {

using Names = absl::flat_hash_set<std::string_view>;

// A slip of the pen must not leave an API unchecked in silence.
absl::StatusOr<Names> ReadList(std::string_view key, const std::vector<std::string>& list,
                               const Names& dumped) {
  for (const std::string& api : list) {
    if (IsKnownApi(api) || dumped.contains(api) || api.starts_with("npu_")) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        key, " has '", api,
        "', which is no known API and not in the dump; use bare names such as conv2d"));
  }
  return Names(list.begin(), list.end());
}

}  // namespace

absl::StatusOr<std::vector<Job>> PlanJobs(const Dump& dump, const Choice& choice) {
  Names dumped;
  for (const DumpedApi& api : dump.apis) {
    if (const std::optional<NameParts> name = NameParts::Parse(api.name)) dumped.insert(name->api);
  }
  ABSL_ASSIGN_OR_RETURN(const Names white, ReadList("white_list", choice.white_list, dumped));
  ABSL_ASSIGN_OR_RETURN(const Names black, ReadList("black_list", choice.black_list, dumped));

  absl::flat_hash_set<std::tuple<std::string_view, std::string_view, uint64_t, DumpEntry::State>>
      seen;
  const auto is_repeat = [&](const DumpedApi& api, const NameParts& name) {
    return api.forward.state == DumpEntry::State::kWhole &&
           !seen.emplace(name.space, name.api, api.forward.signature, api.backward.state).second;
  };
  const auto plan = [&](const DumpedApi& api, const NameParts& name) -> Job {
    if (black.contains(name.api)) return {&api, "it is in black_list"};
    if (!white.empty() && !white.contains(name.api)) return {&api, "it is not in white_list"};
    if (api.forward.state != DumpEntry::State::kWhole) return {&api, kBrokenEntry, true};
    return {&api, WhyNotReplayed(name)};
  };

  std::vector<Job> jobs;
  for (const DumpedApi& api : dump.apis) {
    const std::optional<NameParts> name = NameParts::Parse(api.name);
    if (!name) {
      jobs.push_back({&api, "its name is not of the form PREFIX.API.INDEX"});
    } else if (!choice.drop_repeats || !is_repeat(api, *name)) {
      jobs.push_back(plan(api, *name));
    }
  }
  return jobs;
}

}  // namespace opjudge::msprobe
