// The APIs that a dump may name. None of them touches a file or runs code that it is given.
#pragma once

#include <optional>
#include <string_view>

namespace opjudge::msprobe {

// The parts of "Torch.linalg.norm.0".
struct NameParts {
  // Empty unless it has that form.
  static std::optional<NameParts> Parse(std::string_view name);

  // "Torch.linalg"
  std::string_view space;
  // "norm", as white and black lists name it.
  std::string_view api;
};

// Why the API is never replayed. Empty if it is in the table.
std::string_view WhyNotReplayed(const NameParts& name);

// Whether it is the bare name of an API, replayed or not.
bool IsKnownApi(std::string_view api);

}  // namespace opjudge::msprobe
