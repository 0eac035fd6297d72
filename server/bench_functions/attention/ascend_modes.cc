#include "server/bench_functions/attention/ascend_modes.h"

#include <cctype>
#include <vector>

#include "server/bench_functions/arguments.h"

namespace opjudge::bench::attention {
namespace {

enum SparseMode : std::uint8_t {
  kMaskWithinBand,
  kMask,
  kCausalFromTopLeft,
  kCausalFromBottomRight,
  kBand,
  kPrefixInMask,
  kPrefix,
  kBandLast,
  kBandFirst,
};

// Whatever the lengths, the modes with a rule take one fixed mask: a causal square, and for a
// prefix half as many rows again, with their right half hidden.
bool IsFixedPattern(const at::Tensor& mask, bool with_prefix) {
  constexpr int64_t kSide = 2048;
  const int64_t rows = with_prefix ? kSide + kSide / 2 : kSide;
  if (!mask.squeeze().sizes().equals({rows, kSide})) return false;
  const at::Tensor expected = Band::UpTo(0).Hidden(rows, kSide, mask.device());
  expected.slice(0, kSide).slice(1, kSide / 2).fill_(true);
  return mask.squeeze().ne(0).equal(expected);
}

at::Tensor ExplicitMask(const at::Tensor& given, const Problem& problem) {
  const std::string shape = c10::str("atten_mask of shape ", given.sizes());
  Require(given.dim() == 2 || given.dim() == 4, shape);
  at::Tensor mask = given.dim() == 2 ? given.unsqueeze(0).unsqueeze(0) : given;
  Require((mask.size(0) == 1 || mask.size(0) == problem.query.size(0)) &&
              (mask.size(1) == 1 || mask.size(1) == problem.query.size(1)),
          shape);
  if (problem.layout != Layout::kTnd) {
    Require(mask.size(2) == problem.query.size(2) &&
                (problem.page_table.defined() || mask.size(3) == problem.key.size(2)),
            shape);
  }
  for (const Sequence& sequence : problem.sequences) {
    Require(sequence.queries.length <= mask.size(2) && sequence.keys.length <= mask.size(3), shape);
  }
  return mask;
}

// Whether the mask hides what the sequence's band hides, and if `exactly`, nothing else.
bool Agrees(const at::Tensor& mask, const Sequence& sequence, bool exactly) {
  const int64_t rows = sequence.queries.length;
  const int64_t columns = sequence.keys.length;
  if (!exactly && sequence.band.low <= -rows && sequence.band.high >= columns) return true;
  const at::Tensor outside = sequence.band.Hidden(rows, columns, mask.device());
  const at::Tensor own = mask[mask.size(0) == 1 ? 0 : sequence.queries.batch];
  for (int64_t head = 0; head < own.size(0); ++head) {
    const at::Tensor hidden = own[head].narrow(0, 0, rows).narrow(1, 0, columns).ne(0);
    if (!outside.equal(exactly ? hidden : hidden & outside)) return false;
  }
  return true;
}

}  // namespace

Layout LayoutNamed(std::string name) {
  for (char& letter : name) letter = std::toupper(static_cast<unsigned char>(letter));
  if (name == "BNSD") return Layout::kBnsd;
  if (name == "BSND") return Layout::kBsnd;
  if (name == "BSH") return Layout::kBsh;
  if (name == "SBH") return Layout::kSbh;
  if (name == "TND") return Layout::kTnd;
  throw NotCovered("input_layout " + name);
}

void ApplySparseMode(const Call& call, int64_t mode, Problem& problem) {
  const std::string named = c10::str("sparse_mode ", mode);
  Require(mode >= kMaskWithinBand && mode <= kBandFirst, named);
  // Without a mask the device hides nothing, whatever the mode.
  if (!call.Has("atten_mask")) return;
  const at::Tensor mask = call.Tensor("atten_mask");
  Require(!mask.is_floating_point(), "a floating-point atten_mask");
  const bool packed = problem.layout == Layout::kTnd;
  Require(mode != kPrefixInMask || !packed, named + " with TND");
  Require(mode < kBandLast || packed, named + " outside TND");
  if (mode == kMaskWithinBand || mode == kMask || mode == kPrefixInMask) {
    problem.hidden = ExplicitMask(mask, problem);
  } else {
    Require(IsFixedPattern(mask, mode == kPrefix),
            named + " with an atten_mask that is not its fixed pattern");
  }

  // The first operators misspell these.
  const int64_t before = call.Integer(call.Has("pre_tokens") ? "pre_tokens" : "pre_tockens");
  const int64_t after = call.Integer(call.Has("next_tokens") ? "next_tokens" : "next_tockens");
  const std::vector<int64_t> prefixes = call.Integers("prefix");
  const std::size_t count = problem.sequences.size();
  for (std::size_t i = 0; i < count; ++i) {
    Sequence& sequence = problem.sequences[i];
    const Band top_left = Band::UpTo(0);
    const Band bottom_right = Band::UpTo(sequence.LastDiagonal());
    const Band window = Band::Around(sequence.LastDiagonal(), before, after);
    switch (static_cast<SparseMode>(mode)) {
      case kMaskWithinBand:
        sequence.band = Band::Around(0, before, after);
        Require(Agrees(problem.hidden, sequence, /*exactly=*/false),
                named + " with an atten_mask that shows keys outside the token counts");
        break;
      case kMask:
        break;
      case kCausalFromTopLeft:
        sequence.band = top_left;
        break;
      case kCausalFromBottomRight:
        sequence.band = bottom_right;
        break;
      case kBand:
        sequence.band = window;
        break;
      case kPrefixInMask:
      case kPrefix:
        Require(i < prefixes.size() && prefixes[i] >= 0,
                named + " without a prefix for each sequence");
        sequence.band = {.high = bottom_right.high, .prefix = prefixes[i]};
        Require(mode == kPrefix || Agrees(problem.hidden, sequence, /*exactly=*/true),
                named + " with an atten_mask that contradicts prefix");
        break;
      case kBandLast:
        sequence.band = i + 1 == count ? window : bottom_right;
        break;
      case kBandFirst:
        sequence.band = i == 0 ? window : top_left;
        break;
    }
  }
}

}  // namespace opjudge::bench::attention
