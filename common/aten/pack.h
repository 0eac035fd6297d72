// Copies a tensor's values into a blob, as common/layout.h describes.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>

namespace opjudge {

// The same memory with each expanded dimension cut to one element.
at::Tensor WithoutRepeats(const at::Tensor& tensor);

uint64_t PackedBytes(const at::Tensor& tensor);

// `blob` has room for `PackedBytes(tensor)`. Neither autograd, nor the user's dispatch modes and
// profilers, see the copy.
void Pack(const at::Tensor& tensor, std::byte* blob);
// The way back, just as unseen.
void Unpack(std::byte* blob, const at::Tensor& tensor);

// Whether the tensor's device has the pinned memory and the events that `StartCopyToHost` needs.
bool CanStage(const at::Tensor& tensor);

// Queues the copy on the device's current stream, and returns the pinned tensor that will be the
// blob once the stream gets there.
at::Tensor StartCopyToHost(const at::Tensor& tensor);

}  // namespace opjudge
