#include "server/replay/random_statistics.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/special_ndtri.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <format>
#include <span>
#include <vector>

#include "server/standards/values.h"

namespace opjudge {
namespace {

using Fault = std::optional<std::string>;

// The distribution is tested on this many draws at most. Range and repeats are tested on all.
constexpr int64_t kSampleSize = 1 << 17;
constexpr int64_t kBlock = 32;
constexpr int64_t kOpening = 1024;

double Item(const at::Tensor& number) { return number.item<double>(); }

// The log of how unlikely it is that `share` of `n` draws hit what has probability `p` (Chernoff).
double Surprise(double share, double p, double n) {
  const auto term = [](double a, double b) { return a == 0 ? 0 : a * std::log(a / b); };
  return n * (term(share, p) + term(1 - share, 1 - p));
}

class Tester {
 public:
  explicit Tester(const Law& law)
      : law_(law),
        dtype_(InfoOf(law.draws.scalar_type())),
        count_(law.draws.numel()),
        flat_(law.draws.to(dtype_.is_inexact() && dtype_.bytes <= 4 ? at::kFloat : at::kDouble)
                  .contiguous()
                  .flatten()) {}

  DrawFindings Run() {
    if (Fault fault = TestRange()) return {fault};
    if (!law_.cdf) return {TestSum()};
    const Ranks sample = RanksAt(SampleIndices());
    Fault fault = TestQuantiles(sample);
    if (!fault && !law_.jump) fault = TestMoments(sample);
    if (!fault) fault = TestStuckStretch();
    if (!fault) fault = TestRepeatedOpening();
    return {fault, Information(sample)};
  }

 private:
  // Each draw's rank in its own distribution is uniform, whatever the law. Rounding leaves it
  // known only to lie between `low` and `high`.
  struct Ranks {
    at::Tensor low;
    at::Tensor high;
    // The chance of drawing that value.
    at::Tensor mass;
  };

  // Fixed, so that a verdict repeats, and unlike any seed that a user would choose.
  at::Tensor Noise(int64_t size) { return at::rand({size}, generator_, at::kDouble); }

  at::Tensor SampleIndices() {
    if (count_ <= kSampleSize) return at::arange(count_);
    // One from each stretch, at a place that no kernel's tiling shares.
    const at::Tensor edges = at::arange(kSampleSize + 1).mul(count_).floor_divide(kSampleSize);
    return edges.slice(0, 0, kSampleSize) + (Noise(kSampleSize) * edges.diff()).to(at::kLong);
  }

  Ranks RanksAt(const at::Tensor& indices) {
    const Law::Pick pick = [&](const at::Tensor& parameter) {
      const bool shared = parameter.dim() == 0;
      return (shared ? parameter : parameter.expand(law_.draws.sizes()).take(indices))
          .to(at::kDouble);
    };
    const at::Tensor x = flat_.take(indices).to(at::kDouble);
    at::Tensor below = x;
    at::Tensor above = x;
    if (dtype_.is_inexact()) {
      const at::Tensor finite = x.clamp(-dtype_.max, dtype_.max);
      at::Tensor size = finite.abs();
      if (law_.offset.defined()) size = size.maximum(pick(law_.offset).abs());
      const at::Tensor blur = size * UnitRoundoff(dtype_) * (law_.whole_numbers ? 1 : 3) +
                              std::ldexp(1, dtype_.min_exponent);
      below = x.minimum(finite) - blur;
      above = x.maximum(finite) + blur;
    }
    if (law_.whole_numbers) {
      below = below.ceil() - 1;
      above = above.floor();
    }
    // A law without spread gives NaN at its one value.
    Ranks ranks{law_.cdf(below, pick).nan_to_num(0), law_.cdf(above, pick).nan_to_num(1)};
    const at::Tensor width = ranks.high - ranks.low;
    ranks.mass = (width + 2 * law_.coarseness).clamp_max(1);
    if (law_.whole_numbers) {
      // An exact whole number stands for its whole jump, so any place in that is as good.
      const at::Tensor exact = (above - below).eq(1);
      const at::Tensor place = ranks.low + width * Noise(indices.numel());
      ranks.low = at::where(exact, place, ranks.low);
      ranks.high = at::where(exact, place, ranks.high);
    }
    return ranks;
  }

  static double Information(const Ranks& ranks) { return -Item(ranks.mass.log().sum()); }

  std::string Locate(int64_t flat_index) const {
    const at::Tensor shaped = flat_.view(law_.draws.sizes());
    return Comparison{.sizes = shaped.sizes(),
                      .strides = shaped.strides(),
                      .device = {nullptr, &InfoOf(flat_.scalar_type())}}
        .Locate(flat_index);
  }

  Fault TestRange() const {
    const at::Tensor x = flat_.view(law_.draws.sizes());
    // What lies beyond the dtype's range may overflow.
    const auto end = [&](const at::Tensor& bound) {
      return dtype_.is_inexact() ? at::where(bound.abs().gt(dtype_.max), bound * INFINITY, bound)
                                 : bound;
    };
    at::Tensor possible = x.ge(end(law_.low)).logical_and_(x.le(end(law_.high)));
    if (law_.whole_numbers && dtype_.is_inexact()) possible.logical_and_(x.eq(x.floor()));
    if (possible.all().item<bool>()) return std::nullopt;
    const at::Tensor wrong = possible.logical_not().flatten().nonzero();
    const at::Tensor first = wrong[0][0];
    const auto there = [&](const at::Tensor& t) { return Item(t.expand(x.sizes()).take(first)); };
    return std::format(
        "{} is {:.7g} but should be {} from {:.7g} to {:.7g}; {} of {} draws are out of range",
        Locate(first.item<int64_t>()), there(x), law_.whole_numbers ? "a whole number" : "a number",
        there(law_.low), there(law_.high), wrong.size(0), count_);
  }

  // Bernstein's inequality.
  Fault TestSum() const {
    const at::Tensor mean = law_.mean.expand(law_.draws.sizes());
    const double expected = Item(mean.sum());
    const double limit = std::sqrt(2 * kSurprise * Item(law_.variance.expand_as(mean).sum())) +
                         kSurprise * Item(law_.high.max()) + 2 * law_.coarseness * expected;
    const double sum = Item(flat_.sum(at::kDouble));
    if (!(std::abs(sum - expected) > limit)) return std::nullopt;
    const auto n = static_cast<double>(count_);
    return std::format("the draws' mean is {:.4g} but should be {:.4g} within {:.2g}", sum / n,
                       expected / n, limit / n);
  }

  Fault TestQuantiles(const Ranks& ranks) const {
    std::vector<double> levels;
    for (int sixteenth = 1; sixteenth < 16; ++sixteenth) levels.push_back(sixteenth / 16.0);
    for (const double tail : {1e-2, 1e-3, 1e-4}) levels.insert(levels.end(), {tail, 1 - tail});
    // How often a coin shows one side is all that its other quantiles and its moments could tell.
    if (law_.jump) levels = {*law_.jump};

    const int64_t size = ranks.low.numel();
    const std::span low(ranks.low.const_data_ptr<double>(), size);
    const std::span high(ranks.high.const_data_ptr<double>(), size);
    const auto n = static_cast<double>(size);
    for (const double level : levels) {
      const auto share = [&](std::span<const double> values) {
        return static_cast<double>(
                   std::ranges::count_if(values, [&](double u) { return u <= level; })) /
               n;
      };
      const double surely = share(high);
      const double perhaps = share(low);
      const double most = level + law_.coarseness;
      const double least = level - law_.coarseness;
      const bool too_many = surely > most && Surprise(surely, most, n) > kSurprise;
      const bool too_few = perhaps < least && Surprise(perhaps, least, n) > kSurprise;
      if (!too_many && !too_few) continue;
      const double percent = 100 * (too_many ? surely : perhaps);
      return level == law_.jump
                 ? std::format("{:.3g}% of {} draws are zero, but {:.3g}% should be", percent, size,
                               100 * level)
                 : std::format("{:.3g}% of {} draws lie in what should hold the lowest {:.4g}%",
                               percent, size, 100 * level);
    }
    return std::nullopt;
  }

  // On the scale of a standard normal, where the sum is normal and the squares are chi-squared.
  Fault TestMoments(const Ranks& ranks) const {
    const auto score = [&](const at::Tensor& rank) {
      return at::special_ndtri(rank.clamp(law_.coarseness, 1 - law_.coarseness));
    };
    const at::Tensor low = score(ranks.low);
    const at::Tensor high = score(ranks.high);
    const double scarcity = kSurprise / static_cast<double>(low.numel());
    const double slack = 8 * law_.coarseness;
    const double shift =
        std::clamp(0.0, Item(low.mean()), std::max(Item(low.mean()), Item(high.mean())));
    if (const double limit = std::sqrt(2 * scarcity) + slack; std::abs(shift) > limit) {
      return std::format(
          "the draws' mean is {:.3g} standard deviations off, where chance explains {:.2g}", shift,
          limit);
    }
    const double least = Item(low.clamp_min(0).maximum(-high).square().mean());
    const double most = Item(low.abs().maximum(high.abs()).square().mean());
    const double limit = 2 * std::sqrt(scarcity) + slack;
    if (least <= 1 + limit + 2 * scarcity && most >= 1 - limit) return std::nullopt;
    return std::format(
        "the draws' variance is {:.3g}x what it should be, where chance explains {:.2g}%",
        least > 1 ? least : most, 100 * limit);
  }

  // Chance has as many tries as there are draws, and the first of a stretch is free.
  bool IsBeyondChance(int64_t first, int64_t size) {
    const Ranks ranks = RanksAt(at::arange(first + 1, first + std::min(size, kSampleSize)));
    return Information(ranks) > kSurprise + std::log(static_cast<double>(count_));
  }

  // A part that the kernel never wrote is too small for the sample to notice.
  Fault TestStuckStretch() {
    const int64_t blocks = count_ / kBlock;
    if (blocks == 0) return std::nullopt;
    const at::Tensor grid = flat_.slice(0, 0, blocks * kBlock).view({blocks, kBlock});
    const at::Tensor level =
        at::where(grid.amin(1).eq(grid.amax(1)), grid.select(1, 0), NAN).to(at::kDouble);
    const std::span levels(level.const_data_ptr<double>(), blocks);
    // A law that nearly always gives one value has long stretches of it, so only the longest of
    // zeros and the longest of other values are tested.
    for (const bool zeros : {true, false}) {
      int64_t longest = 0;
      int64_t end = 0;
      for (int64_t block = 0, length = 0; block < blocks; ++block) {
        const bool counts = !std::isnan(levels[block]) && (levels[block] == 0) == zeros;
        length = !counts ? 0 : block > 0 && levels[block] == levels[block - 1] ? length + 1 : 1;
        if (length > longest) std::tie(longest, end) = std::pair(length, block + 1);
      }
      if (const int64_t first = (end - longest) * kBlock;
          longest > 0 && IsBeyondChance(first, longest * kBlock)) {
        return std::format("{} draws in a row, from {} on, are all {:.7g}", longest * kBlock,
                           Locate(first), levels[end - 1]);
      }
    }
    return std::nullopt;
  }

  // Rows or cores that share a seed repeat each other.
  Fault TestRepeatedOpening() {
    const auto width = static_cast<int64_t>(flat_.element_size());
    const auto* bytes = static_cast<const char*>(flat_.const_data_ptr());
    for (int64_t size = kBlock; size <= std::min(kOpening, count_ / 2); size *= 4) {
      if (!IsBeyondChance(0, size)) continue;
      const auto* again = static_cast<const char*>(
          memmem(bytes + size * width, (count_ - size) * width, bytes, size * width));
      if (again == nullptr || !IsBeyondChance((again - bytes) / width, size)) break;
      return std::format("the first {} draws come again from {} on", size,
                         Locate((again - bytes) / width));
    }
    return std::nullopt;
  }

  const Law& law_;
  const DtypeInfo& dtype_;
  const int64_t count_;
  const at::Tensor flat_;
  at::Generator generator_ = at::detail::createCPUGenerator(0x9E3779B97F4A7C15);
};

}  // namespace

DrawFindings TestDraws(const Law& law) {
  return law.draws.numel() == 0 ? DrawFindings{} : Tester(law).Run();
}

}  // namespace opjudge
