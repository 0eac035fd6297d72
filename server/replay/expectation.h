// What an output must meet for its fault to be gone, as data for a reproducer.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "proto/opjudge/v1/evidence.upb.h"
#include "server/replay/claims.h"
#include "server/replay/strata.h"

namespace opjudge {

// Expectation of evidence.proto.
struct Expectation {
  // With the device's values.
  Claim claim;
  opjudge_v1_Demand demand;
  // As many as the demand needs. They are real, and have a last dimension of 2 for a complex claim.
  std::vector<at::Tensor> arrays;
  double limit = 0;
  // For a demand on the form.
  std::vector<int64_t> shape;
  std::optional<c10::ScalarType> dtype;
};

// Each takes what the standard was given when it failed the claim.
Expectation ExpectCalibrated(const Claim& claim, const Evidence& evidence,
                             const Tolerance& tolerance, const Assessment& assessment);
Expectation ExpectExact(const Claim& claim, const at::Tensor& reference, const at::Tensor& baseline,
                        bool flush_to_zero);

// For the claims whose shape or dtype differs from the replay's.
std::vector<Expectation> ExpectForms(std::span<const Claim> claims, const Outcome& outcome,
                                     bool is_raised);

// That the claim's values are distributed as a healthy kernel's `draws` are.
Expectation ExpectDistribution(const Claim& claim, const at::Tensor& draws);

Expectation ExpectChange(const Claim& claim);

// Lets the elements under `mask`, which has the claim's shape, be anything.
void Excuse(const at::Tensor& mask, Expectation& expectation);

// Turns an expectation of a view of `whole` into one of all of it. False if it is no such view.
bool Widen(const Claim& whole, Expectation& expectation);

// The device's errors over their allowances. Undefined if the demand has no allowance.
at::Tensor RatiosOf(const Expectation& expectation);

}  // namespace opjudge
