#include "server/service/validate.h"

#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/str_cat.h"
#include "common/dtype.h"
#include "common/layout.h"

namespace opjudge {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status ValidateTensor(const v1::Tensor& tensor, const v1::Call& call) {
  const DtypeInfo* dtype = FindDtype(tensor.dtype());
  if (dtype == nullptr) return Invalid("has the unknown dtype ", static_cast<int>(tensor.dtype()));
  if (tensor.sizes_size() > kMaxRank) return Invalid("has more than ", kMaxRank, " dimensions");

  const std::span<const int64_t> sizes(tensor.sizes().data(), tensor.sizes_size());
  const std::span<const int64_t> strides(tensor.strides().data(), tensor.strides_size());
  const std::optional<int64_t> packed = PackedElements(sizes, strides);
  if (!packed) return Invalid("has impossible sizes or strides");

  const std::optional<int64_t> spanned = SpannedElements(sizes, strides);
  int64_t end = 0;
  if (!spanned || tensor.storage_offset() < 0 ||
      __builtin_add_overflow(*spanned, tensor.storage_offset(), &end) ||
      __builtin_mul_overflow(end, dtype->bytes, &end)) {
    return Invalid("reaches outside any possible storage");
  }

  if (tensor.blob() >= static_cast<uint32_t>(call.blobs_size())) {
    return Invalid("names blob ", tensor.blob(), " of ", call.blobs_size());
  }
  const uint64_t blob_bytes = call.blobs(static_cast<int>(tensor.blob())).size();
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(*packed, dtype->bytes, &bytes) || bytes != blob_bytes) {
    return Invalid("has ", *packed, " values of ", dtype->name, " in a blob of ", blob_bytes,
                   " bytes");
  }
  return absl::OkStatus();
}

absl::Status ValidateValue(const v1::Value& value, const v1::Call& call, int depth = 0) {
  if (value.has_tensor()) return ValidateTensor(value.tensor(), call);
  if (value.has_dtype() && FindDtype(value.dtype()) == nullptr) {
    return Invalid("is the unknown dtype ", static_cast<int>(value.dtype()));
  }
  if (value.has_list()) {
    if (depth == kMaxListDepth) return Invalid("nests more than ", kMaxListDepth, " lists");
    for (const v1::Value& item : value.list().items()) {
      if (absl::Status status = ValidateValue(item, call, depth + 1); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateCall(const v1::Call& call) {
  if (call.origin().op().empty()) return Invalid("the call names no operator");
  for (const v1::Argument& argument : call.arguments()) {
    absl::Status status = ValidateValue(argument.value(), call);
    if (status.ok()) status = ValidateValue(argument.mutated(), call);
    if (status.ok()) continue;
    if (argument.name().empty()) {
      return Invalid("argument ", argument.position(), " ", status.message());
    }
    return Invalid("argument '", argument.name(), "' ", status.message());
  }
  for (int i = 0; i < call.results_size(); ++i) {
    const absl::Status status = ValidateValue(call.results(i), call);
    if (!status.ok()) return Invalid("result ", i, " ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace opjudge
