// Prints docs/bench-function-list.md.
#include <iostream>
#include <map>
#include <string>
#include <string_view>

#include "server/bench_functions/registry.h"

namespace opjudge::bench {
namespace {

constexpr std::string_view kIntroduction = R"(# List of bench functions

This page comes from the registry. To rewrite it:

```
./dev bazel run //server/bench_functions:print_page > docs/bench-function-list.md
```

[bench-functions.md](bench-functions.md) explains the kinds of arithmetic, and what has been tested.

| Arithmetic | Operators |
|---|---|
)";

std::string_view NameOf(Arithmetic arithmetic) {
  switch (arithmetic) {
    case Arithmetic::kExact:
      return "kExact";
    case Arithmetic::kCast:
      return "kCast";
    case Arithmetic::kPointwise:
      return "kPointwise";
    case Arithmetic::kMath:
      return "kMath";
    case Arithmetic::kCancellingMath:
      return "kCancellingMath";
    case Arithmetic::kSum:
      return "kSum";
    case Arithmetic::kNormalization:
      return "kNormalization";
    case Arithmetic::kProduct:
      return "kProduct";
    case Arithmetic::kConvolution:
      return "kConvolution";
    case Arithmetic::kFusedProducts:
      break;
  }
  return "kFusedProducts";
}

void PrintPage() {
  const Registry registry;
  std::map<Arithmetic, std::string> rows;
  for (const auto& [name, entry] : registry.entries()) {
    rows[entry.function.arithmetic].append(" `").append(name).append("`");
  }
  std::cout << kIntroduction;
  for (const auto& [arithmetic, names] : rows) {
    std::cout << "| `" << NameOf(arithmetic) << "` |" << names << " |\n";
  }
}

}  // namespace
}  // namespace opjudge::bench

int main() { opjudge::bench::PrintPage(); }
