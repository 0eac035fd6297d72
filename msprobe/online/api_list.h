// A white or a black list names Python APIs, and a captured call has an operator's name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace opjudge::msprobe {

// For one thread at a time.
class ApiList {
 public:
  explicit ApiList(const std::vector<std::string>& apis);

  bool empty() const { return apis_.empty(); }
  // Whether one of the APIs runs this operator, forward or backward.
  bool Contains(const std::string& op);

  // The APIs that `Contains` has not met.
  std::vector<std::string_view> Unmet() const;
  // Such as "linear (addmm, mm, bmm)", for each API that has no operator to itself.
  std::vector<std::string> Shared() const;

 private:
  struct Api {
    std::string name;
    std::vector<std::string> globs;
    std::string_view shared;
    bool met = false;
  };

  std::vector<Api> apis_;
  absl::flat_hash_map<std::string, bool> answers_;
};

}  // namespace opjudge::msprobe
