#include "common/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <ranges>
#include <stdexcept>

namespace opjudge {
namespace {

[[noreturn]] void Refuse(std::string_view flag, std::string_view value, std::string_view cure) {
  throw std::invalid_argument("--" + std::string(flag) + " cannot be '" + std::string(value) +
                              "'; give " + std::string(cure));
}

std::string_view Trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Never empty: text without items gives one empty item.
std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  for (const auto item : std::views::split(text, separator)) {
    items.push_back(Trim({item.begin(), item.end()}));
  }
  if (items.empty()) items.emplace_back();
  return items;
}

std::optional<uint64_t> Number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

void AddGlobs(std::string_view flag, std::string_view text, std::vector<std::string>& globs) {
  for (const std::string_view glob : Split(text, ',')) {
    if (glob.empty()) Refuse(flag, text, "names or globs with commas between them");
    constexpr std::string_view kPlainOverload = ".default";
    const bool is_overload = !flag.ends_with("modules") && glob.ends_with(kPlainOverload);
    globs.emplace_back(glob.substr(0, glob.size() - (is_overload ? kPlainOverload.size() : 0)));
  }
}

opjudge_v1_Phase ParsePhase(std::string_view name) {
  if (name == "forward") return opjudge_v1_PHASE_FORWARD;
  if (name == "backward") return opjudge_v1_PHASE_BACKWARD;
  if (name == "optimizer") return opjudge_v1_PHASE_OPTIMIZER;
  Refuse("phase", name, "forward, backward or optimizer");
}

opjudge_v1_SelfCheckMode ParseSelfCheck(std::string_view name) {
  if (name == "repeat") return opjudge_v1_SELF_CHECK_MODE_REPEAT;
  if (name == "improve_precision") return opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION;
  if (name == "add_noise") return opjudge_v1_SELF_CHECK_MODE_ADD_NOISE;
  if (name == "bit_noise") return opjudge_v1_SELF_CHECK_MODE_BIT_NOISE;
  if (name == "change_value") return opjudge_v1_SELF_CHECK_MODE_CHANGE_VALUE;
  if (name == "to_cpu") return opjudge_v1_SELF_CHECK_MODE_TO_CPU;
  Refuse("self-check", name,
         "repeat, improve_precision, add_noise, bit_noise, change_value or to_cpu");
}

bool Matches(const std::string& glob, std::string_view text) {
  return fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace

void NumberSet::Add(std::string_view flag, std::string_view text) {
  for (const std::string_view item : Split(text, ',')) {
    const std::vector<std::string_view> ends = Split(item, '-');
    const bool open = ends.size() == 2 && ends.back().empty();
    const auto first = Number(ends.front());
    const auto last = open ? std::numeric_limits<uint64_t>::max() : Number(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) {
      Refuse(flag, text, "numbers and rising ranges, such as 0,10-12");
    }
    ranges_.emplace_back(*first, *last);
  }
  text_.append(text_.empty() ? "" : ",").append(text);
}

bool NumberSet::contains(uint64_t number) const {
  return std::ranges::any_of(
      ranges_, [&](const auto& range) { return range.first <= number && number <= range.second; });
}

Selection Selection::Parse(std::string_view lines) {
  Selection selection;
  for (const std::string_view line : Split(lines, '\n')) {
    const std::string_view flag = line.substr(0, line.find('='));
    const std::string_view value = line.substr(std::min(flag.size() + 1, line.size()));
    if (flag == "steps") {
      selection.steps.Add(flag, value);
    } else if (flag == "ranks") {
      selection.ranks.Add(flag, value);
    } else if (flag == "ops") {
      AddGlobs(flag, value, selection.ops);
    } else if (flag == "exclude-ops") {
      AddGlobs(flag, value, selection.excluded_ops);
    } else if (flag == "modules") {
      AddGlobs(flag, value, selection.modules);
    } else if (flag == "exclude-modules") {
      AddGlobs(flag, value, selection.excluded_modules);
    } else if (flag == "phase") {
      for (const auto name : Split(value, ','))
        selection.phases.emplace_back(ParsePhase(name), name);
    } else if (flag == "sample") {
      selection.sample = Number(value);
      if (selection.sample.value_or(0) == 0) Refuse(flag, value, "a number of calls, from 1");
    } else if (flag == "include-cpu") {
      selection.include_cpu = true;
    } else if (flag == "overflow-only") {
      selection.overflow_only = true;
    } else if (flag == "fix") {
      AddGlobs(flag, value, selection.fixed_ops);
    } else if (flag == "self-check") {
      if (selection.self_check != opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED)
        Refuse(flag, value, "one mode only");
      selection.self_check = ParseSelfCheck(value);
    } else if (!line.empty()) {
      throw std::invalid_argument(
          "there is no filter '" + std::string(flag) +
          "'; if a filter holds a line break, put commas between its items");
    }
  }
  if (selection.overflow_only && (!selection.fixed_ops.empty() ||
                                  selection.self_check != opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED)) {
    throw std::invalid_argument("--overflow-only takes neither --fix nor --self-check; drop one");
  }
  return selection;
}

bool MatchesOperator(const std::string& glob, std::string_view op) {
  const std::size_t colons = op.find("::");
  const std::string_view bare = colons == op.npos ? op : op.substr(colons + 2);
  return std::ranges::any_of(std::array{op, bare}, [&](std::string_view name) {
    return Matches(glob, name) || Matches(glob, name.substr(0, name.find('.')));
  });
}

bool MatchesModule(const std::string& glob, std::string_view module) {
  while (!Matches(glob, module)) {
    const std::size_t dot = module.rfind('.');
    if (dot == module.npos) return false;
    module = module.substr(0, dot);
  }
  return true;
}

}  // namespace opjudge
