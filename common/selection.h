// Which calls the user wants judged.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

// Whole numbers, written as in "0,10-12" or "100-".
class NumberSet {
 public:
  // Throws std::invalid_argument, whose text starts with `flag`.
  void Add(std::string_view flag, std::string_view text);

  bool empty() const { return ranges_.empty(); }
  bool contains(uint64_t number) const;
  const std::string& text() const { return text_; }

 private:
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;
  std::string text_;
};

// A filter that is empty lets everything through.
struct Selection {
  // Reads lines of the form "steps=0,10-12", with the names of `opjudge run`'s flags. A name may
  // come several times. Throws std::invalid_argument with a message for the user.
  static Selection Parse(std::string_view lines);

  NumberSet steps;
  NumberSet ranks;
  std::vector<std::string> ops;
  std::vector<std::string> excluded_ops;
  std::vector<std::string> modules;
  std::vector<std::string> excluded_modules;
  std::vector<std::pair<opjudge_v1_Phase, std::string>> phases;
  // How many calls of each signature.
  std::optional<uint64_t> sample;
  // Whether calls that touch no accelerator are judged on a machine that has one.
  bool include_cpu = false;

  // What is done with the calls.
  bool overflow_only = false;
  std::vector<std::string> fixed_ops;
  opjudge_v1_SelfCheckMode self_check = opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED;
};

// The label under which calls are counted that `include_cpu` would have let through.
inline constexpr std::string_view kCpuOnlyCalls = "calls on the CPU alone";

// A glob may leave out the operator's namespace, and its overload.
bool MatchesOperator(const std::string& glob, std::string_view op);

// A glob that matches a module takes in the modules inside it.
bool MatchesModule(const std::string& glob, std::string_view module);

}  // namespace opjudge
