// A call that the program states itself, such as a custom kernel's result.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <string>
#include <vector>

#include "client/capture/session.h"

namespace opjudge {

struct Claim {
  struct Argument {
    // Empty for a positional argument. Those come first.
    std::string name;
    c10::IValue value;
    // Tells a dtype, layout or memory format from an integer. If null, the schema does.
    c10::TypePtr type;
    // None unless the call wrote to it.
    c10::IValue mutated;
  };

  // "aten::add.Tensor". This process need not have the operator.
  std::string op;
  std::vector<Argument> arguments;
  std::vector<c10::IValue> results;
  bool allow_tf32 = false;
  // If empty, the run's.
  std::string standard;
};

// Sends the claim, and returns the id that its verdict will have.
std::string SendClaim(Session& session, const Claim& claim);

}  // namespace opjudge
