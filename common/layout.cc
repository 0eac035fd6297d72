#include "common/layout.h"

#include <algorithm>
#include <numeric>

namespace opjudge {

std::vector<int64_t> PackedStrides(std::span<const int64_t> sizes,
                                   std::span<const int64_t> strides) {
  std::vector<std::size_t> innermost_first(sizes.size());
  std::iota(innermost_first.begin(), innermost_first.end(), 0);
  // A dimension of size 1 goes before its equals, so that dense strides come out as they went in.
  std::ranges::sort(innermost_first, {}, [&](std::size_t dim) {
    return std::tuple(strides[dim], sizes[dim] != 1, sizes.size() - dim);
  });
  std::vector<int64_t> packed(sizes.size());
  int64_t step = 1;
  for (const std::size_t dim : innermost_first) {
    if (strides[dim] == 0 && sizes[dim] > 1) continue;
    packed[dim] = step;
    step *= std::max<int64_t>(sizes[dim], 1);
  }
  return packed;
}

std::optional<int64_t> PackedElements(std::span<const int64_t> sizes,
                                      std::span<const int64_t> strides) {
  if (sizes.size() != strides.size()) return std::nullopt;
  int64_t all = 1;
  int64_t packed = 1;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] < 0 || strides[dim] < 0) return std::nullopt;
    if (__builtin_mul_overflow(all, std::max<int64_t>(sizes[dim], 1), &all)) return std::nullopt;
    if (strides[dim] != 0 || sizes[dim] == 0) packed *= sizes[dim];
  }
  return packed;
}

std::optional<int64_t> SpannedElements(std::span<const int64_t> sizes,
                                       std::span<const int64_t> strides) {
  if (std::ranges::contains(sizes, 0)) return 0;
  int64_t span = 1;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      return std::nullopt;
    }
  }
  return span;
}

}  // namespace opjudge
