// The outputs that the client claims, and their counterparts in a replay.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/replay/invocation.h"
#include "server/replay/replay.h"
#include "server/standards/values.h"

namespace opjudge {

struct Claim {
  // A number becomes a tensor without dimensions.
  at::Tensor tensor;
  // Whether `index` counts results or arguments.
  bool is_result;
  std::size_t index;
  // Its place in the list, if the result or argument is one.
  std::optional<std::size_t> item;
  // False if the operator leaves its content to the kernel.
  bool specified = true;
};

bool IsResultSpecified(const Invocation& call, std::size_t index);

// Each result, then each mutated argument that is not also a result. None claims nothing.
std::vector<Claim> CollectClaims(const Invocation& call);

// The claim's elements that the device may leave as it likes. Undefined if there are none.
at::Tensor OpaqueIn(const Outcome& outcome, const Claim& claim);
// Zeroes those, as they are in every replay.
void HideOpaque(const Outcome& outcome, std::vector<Claim>& claims);

// Such as "result 1" or "argument `self`[3]".
std::string Describe(const Invocation& call, const Claim& claim);

// Undefined if the replay gave no tensor or number there.
at::Tensor FindIn(const Outcome& outcome, const Claim& claim);
// Undefined for one of another shape, too.
at::Tensor Counterpart(const Outcome& outcome, const Claim& claim);

// How the count, shapes or dtypes of the claims differ from the replay's, if they do. A raised
// replay tells only whether a dtype should be a float.
std::optional<std::string> FindStructuralFault(const Invocation& call,
                                               const std::vector<Claim>& claims,
                                               const Outcome& outcome, bool is_raised);

// A hash of the claimed dtypes and all that decides them.
uint64_t Signature(const Invocation& call, const std::vector<Claim>& claims);

// A comparison that owns its operands, which it lays out like the claim. Absent ones are undefined.
class Operands {
 public:
  Operands(const Claim& claim, const at::Tensor& reference, const at::Tensor& baseline,
           const at::Tensor& spread = {});

  Comparison comparison() const;

 private:
  at::Tensor device_;
  at::Tensor reference_;
  at::Tensor baseline_;
  at::Tensor spread_;
};

}  // namespace opjudge
