// Sets the outputs that the client claims beside their counterparts in a replay.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/replay/invocation.h"
#include "server/standards/values.h"

namespace opjudge {

// The claim's elements that the device may leave as it likes. Undefined if there are none.
at::Tensor OpaqueIn(const Outcome& outcome, const Claim& claim);
// The call's claims with zeros there, as every replay has.
std::vector<Claim> HideOpaque(const Invocation& call, const Outcome& outcome);

// Such as "result 1" or "argument `self`[3]".
std::string Describe(const Invocation& call, const Claim& claim);
// What begins a reason, such as "in result 1, ". Empty if the call has no other output.
std::string Where(const Invocation& call, const Claim& claim);

// Undefined if the replay gave no tensor or number there.
at::Tensor FindIn(const Outcome& outcome, const Claim& claim);
// Undefined for one of another shape, too.
at::Tensor Counterpart(const Outcome& outcome, const Claim& claim);

// How the count, shapes or dtypes of the claims differ from the replay's, if they do. A raised
// replay tells only whether a dtype should be a float.
std::optional<std::string> FindStructuralFault(const Invocation& call,
                                               std::span<const Claim> claims,
                                               const Outcome& outcome, bool is_raised);

// A hash of the claimed dtypes and all that decides them.
uint64_t Signature(const Invocation& call);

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
