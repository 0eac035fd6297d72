// All that is said per operator. An operator that is not listed here never runs on the server.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace opjudge {

// How float outputs are judged. Integer and bool outputs are always exact.
enum class Kind : std::uint8_t {
  kExact,
  // Correctly rounded, or equal to the baseline.
  kRounded,
  // `kRounded` on plain real tensors; `kPointwise` with a scalar or a coefficient.
  kArithmetic,
  // `kExact`, but `kAccumulating` if an argument asks for a reduction.
  kScatter,
  kPointwise,
  // Pointwise, through math functions that may be a few steps off.
  kMath,
  kAccumulating,
  kRandom,
};

// The liberties that healthy kernels take.
enum Trait : std::uint16_t {
  // Uses the declared precision of products, or of convolutions.
  kProduct = 1 << 0,
  kConvolution = 1 << 1,
  // Keeps intermediate results in the inputs' dtype.
  kRoundsAlongTheWay = 1 << 2,
  // Adds in the output's dtype, in any order.
  kAtomics = 1 << 3,
  // May round before it adds the argument `bias`, or else `self`.
  kLateBias = 1 << 4,
  // Subtracts numbers as large as its first argument, which jitter does not reveal.
  kCancelsInside = 1 << 5,
  // Divides by the root of a sum, and may return its statistics in float32 where the CPU does not.
  kNormalizes = 1 << 6,
  // Each element errs with its own terms only, so large ones are no excuse for small ones.
  kSeparateSums = 1 << 7,
};

// Why an output that differs from the replay's may still be right. See appeal.h.
enum class Ambiguity : std::uint8_t {
  kNone,
  kTiesAlongDim,
  kTiesInWindow,
  kDuplicateIndices,
  kCastOutOfRange,
  kFactors,
  kDeficientRank,
};

struct Rule {
  Kind kind;
  std::uint16_t traits = 0;
  Ambiguity ambiguity = Ambiguity::kNone;
  // Results from this one on are the kernel's own business.
  std::uint8_t specified_results = UINT8_MAX;
  std::string_view reason;
  // Base names, with a space after each but the last.
  std::string_view names;

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

// Operators that are left out on purpose.
struct Omission {
  std::string_view reason;
  std::string_view names;
};

std::span<const Rule> AllRules();
std::span<const Omission> AllOmissions();
std::vector<std::string_view> NamesOf(const Rule& rule);

// "add" for "aten::add_.Tensor" and "aten::_foreach_add.List". Empty outside the aten namespace.
std::string_view BaseName(std::string_view op);

// Null if the operator is not listed.
const Rule* FindRule(std::string_view op);

}  // namespace opjudge
