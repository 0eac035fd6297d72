// How a tensor's values are packed into a blob.
//
// A blob holds each value once, without gaps, with the dimensions in the order of the tensor's
// strides. A dimension that was expanded (stride 0) stays so. A dense tensor's blob is therefore
// its memory as it is, and a matrix and its transpose share one blob.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace opjudge {

// The strides of the values in the blob. The layout must be one that `PackedElements` accepts.
std::vector<int64_t> PackedStrides(std::span<const int64_t> sizes,
                                   std::span<const int64_t> strides);

// How many values the blob holds. Empty if the two lists differ in length, a number is negative,
// or the count of all elements, expanded ones too, overflows.
std::optional<int64_t> PackedElements(std::span<const int64_t> sizes,
                                      std::span<const int64_t> strides);

// How many elements lie between the first and the last that the tensor touches, both included.
// Empty on overflow.
std::optional<int64_t> SpannedElements(std::span<const int64_t> sizes,
                                       std::span<const int64_t> strides);

}  // namespace opjudge
