#include "server/replay/operator_page.h"

#include <array>
#include <format>
#include <string_view>
#include <utility>

#include "server/replay/operator_table.h"

namespace opjudge {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

This page comes from `server/replay/operator_table.cc`. To rewrite it:

```
./dev bazel run //server/replay:print_operator_page > docs/operators.md
```

Names are in the `aten` namespace. Overloads and in-place, `out=` and foreach forms share the plain
form's rule. Integer and bool outputs are always exact. [standards.md](standards.md) explains the rules.

## Judged

| Rule | Because the operator | Operators |
|---|---|---|
)";

constexpr std::string_view kSkipped = R"(
## Skipped

An operator that is neither listed above nor has a [bench function](bench-function-list.md) never
runs on the server. These are left out on purpose:

| Because the operator | Operators |
|---|---|
)";

std::string_view NameOf(Kind kind) {
  switch (kind) {
    case Kind::kExact:
      return "exact";
    case Kind::kRounded:
      return "correctly rounded";
    case Kind::kArithmetic:
      return "correctly rounded, or pointwise with a scalar";
    case Kind::kScatter:
      return "exact, or a sum if it reduces";
    case Kind::kPointwise:
      return "pointwise";
    case Kind::kMath:
      return "math function";
    case Kind::kAccumulating:
      return "sum";
    case Kind::kRandom:
      break;
  }
  return "[random](random.md)";
}

std::string Describe(const Rule& rule) {
  constexpr auto kTraits = std::to_array<std::pair<Trait, std::string_view>>({
      {kProduct, "declared precision of products"},
      {kConvolution, "declared precision of convolutions"},
      {kRoundsAlongTheWay, "rounds along the way"},
      {kAtomics, "atomics"},
      {kLateBias, "late bias"},
      {kCancelsInside, "cancels inside"},
      {kNormalizes, "float32 statistics"},
      {kSeparateSums, "tested in strata"},
  });
  std::string text(NameOf(rule.kind));
  for (const auto& [trait, name] : kTraits) {
    if (rule.has(trait)) text += std::format("; {}", name);
  }
  if (rule.ambiguity != Ambiguity::kNone) text += "; any valid answer";
  if (rule.specified_results != UINT8_MAX) {
    text += std::format("; results before index {} only", rule.specified_results);
  }
  return text;
}

std::string AsCode(std::string_view names) {
  std::string text = "`";
  for (const char letter : names) text += letter == ' ' ? "` `" : std::string(1, letter);
  return text + "`";
}

}  // namespace

std::string OperatorPage() {
  std::string page(kIntroduction);
  for (const Rule& rule : AllRules()) {
    page += std::format("| {} | {} | {} |\n", Describe(rule), rule.reason, AsCode(rule.names));
  }
  page += kSkipped;
  for (const Omission& omission : AllOmissions()) {
    page += std::format("| {} | {} |\n", omission.reason, AsCode(omission.names));
  }
  return page;
}

}  // namespace opjudge
