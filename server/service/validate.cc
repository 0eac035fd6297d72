#include "server/service/validate.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/dtype.h"
#include "common/layout.h"
#include "common/ledger.h"
#include "server/service/breach.h"

namespace opjudge {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status TooLong(std::string_view what, size_t limit) {
  return Invalid(what, " of more than ", limit, " bytes");
}

std::string NameArgument(std::string_view name, uint32_t position) {
  return name.empty() ? absl::StrCat("argument ", position) : absl::StrCat("argument '", name, "'");
}

void KeepEnd(std::string& note) { note.erase(0, note.size() - kMaxNoteBytes); }

absl::Status ValidateTensor(const v1::Tensor& tensor, const v1::Call& call) {
  const DtypeInfo* dtype = FindDtype(tensor.dtype());
  if (dtype == nullptr) return Invalid("has the unknown dtype ", static_cast<int>(tensor.dtype()));
  if (tensor.sizes_size() > kMaxRank) return Invalid("has more than ", kMaxRank, " dimensions");
  if (tensor.device().size() > kMaxNameBytes) return TooLong("names a device", kMaxNameBytes);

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
  if (value.text().size() > kMaxTextBytes) return TooLong("is a text", kMaxTextBytes);
  if (value.device().size() + value.layout().size() + value.memory_format().size() >
      kMaxNameBytes) {
    return TooLong("is a name", kMaxNameBytes);
  }
  if (value.has_list()) {
    if (value.list().items_size() > kMaxListItems) {
      return Invalid("is a list of more than ", kMaxListItems, " items");
    }
    if (depth == kMaxListDepth) return Invalid("nests more than ", kMaxListDepth, " lists");
    for (const v1::Value& item : value.list().items()) {
      ABSL_RETURN_IF_ERROR(ValidateValue(item, call, depth + 1));
    }
  }
  return absl::OkStatus();
}

// Of a valid value. A double, since sums may overflow.
double ExpandedBytes(const v1::Value& value) {
  double bytes = 0;
  for (const v1::Value& item : value.list().items()) bytes += ExpandedBytes(item);
  if (!value.has_tensor()) return bytes;
  bytes = FindDtype(value.tensor().dtype())->bytes;
  for (const int64_t size : value.tensor().sizes()) bytes *= static_cast<double>(size);
  return bytes;
}

absl::Status ValidateHeader(const v1::Call& call) {
  if (call.origin().op().empty()) return Invalid("the call names no operator");
  if (call.schema().size() > kMaxTextBytes) return TooLong("the call has a schema", kMaxTextBytes);
  if (call.standard().size() > kMaxNameBytes) {
    return TooLong("the call names a standard", kMaxNameBytes);
  }
  if (std::max(call.arguments_size(), call.results_size()) > kMaxArguments) {
    return Invalid("the call has more than ", kMaxArguments, " arguments or results");
  }
  if (call.blobs_size() > kMaxListItems) {
    return Invalid("the call has more than ", kMaxListItems, " blobs");
  }
  if (call.draw().twin().has_twin()) return Invalid("the call's twin has a twin");

  const v1::Numerics& numerics = call.numerics();
  if (numerics.default_dtype() != v1::DTYPE_UNSPECIFIED) {
    const DtypeInfo* dtype = FindDtype(numerics.default_dtype());
    if (dtype == nullptr || dtype->kind != DtypeKind::kFloat) {
      return Invalid("the default dtype is not a floating-point type");
    }
  }
  if (std::max(numerics.matmul_fraction_bits(), numerics.convolution_fraction_bits()) >=
      std::numeric_limits<float>::digits) {
    return Invalid("the call rounds float32 to more fraction bits than it has");
  }
  return absl::OkStatus();
}

absl::Status ValidateArgumentNames(const v1::Call& call) {
  absl::InlinedVector<std::pair<std::string_view, uint32_t>, 16> names;
  for (const v1::Argument& argument : call.arguments()) {
    if (argument.name().size() > kMaxNameBytes) {
      return TooLong("an argument has a name", kMaxNameBytes);
    }
    names.emplace_back(argument.name(), argument.name().empty() ? argument.position() : 0);
  }
  std::ranges::sort(names);
  const auto* const twice = std::ranges::adjacent_find(names);
  if (twice == names.end()) return absl::OkStatus();
  return Invalid(NameArgument(twice->first, twice->second), " is given twice");
}

absl::Status ValidateExtras(const v1::Call& call, double& result_bytes) {
  const auto is_blob = [&](uint32_t blob) { return std::cmp_less(blob, call.blobs_size()); };
  if (call.substituted_blobs_size() > call.blobs_size() ||
      !std::ranges::all_of(call.substituted_blobs(), is_blob)) {
    return Invalid("the call asks for a substitute of blobs that it does not have");
  }
  const v1::SelfCheck& check = call.self_check();
  if (check.reruns_size() > kMaxReruns) {
    return Invalid("the call has more than ", kMaxReruns, " reruns");
  }
  if (check.obstacle().size() > kMaxNoteBytes) return TooLong("the call has a note", kMaxNoteBytes);
  for (const v1::Rerun& rerun : check.reruns()) {
    if (rerun.results_size() != call.results_size() ||
        rerun.mutated_size() != call.arguments_size()) {
      return Invalid("a rerun has other outputs than its call");
    }
    for (const auto* values : {&rerun.results(), &rerun.mutated()}) {
      for (const v1::Value& value : *values) {
        const absl::Status status = ValidateValue(value, call);
        if (!status.ok()) return Invalid("a rerun's output ", status.message());
        result_bytes += ExpandedBytes(value);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateAccount(v1::Account& account) {
  // Far above any job's, and low enough that sums over many clients fit the store's integers.
  constexpr uint64_t kMaxCount = uint64_t{1} << 48;
  if (account.captured() > kMaxCount) return Breach("counts an impossible number of calls");
  if (std::cmp_greater(account.tallies_size(), Ledger::kMaxTallies)) {
    return Breach("sent more than ", Ledger::kMaxTallies, " tallies");
  }
  for (const v1::Tally& tally : account.tallies()) {
    if (!v1::TallyKind_IsValid(tally.kind()) || tally.what().size() > kMaxNameBytes ||
        tally.count() > kMaxCount) {
      return Breach("sent a tally that is not valid");
    }
  }
  if (account.has_last_call()) TidyOrigin(*account.mutable_last_call()).IgnoreError();
  account.DiscardUnknownFields();
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateRequest(v1::JudgeRequest& request) {
  if (request.calls_size() + request.withheld_calls_size() > kMaxRequestCalls) {
    return Breach("sent more than ", kMaxRequestCalls, " calls in one message");
  }
  return request.has_account() ? ValidateAccount(*request.mutable_account()) : absl::OkStatus();
}

absl::Status TidyOrigin(v1::Origin& origin) {
  absl::Status status;
  if (!origin.unknown_fields().empty()) origin.DiscardUnknownFields();
  // A path's end says more.
  if (origin.module().size() > kMaxNoteBytes) KeepEnd(*origin.mutable_module());
  if (origin.source().size() > kMaxNoteBytes) KeepEnd(*origin.mutable_source());
  if (origin.op().size() > kMaxNameBytes) {
    origin.mutable_op()->resize(kMaxNameBytes);
    status = TooLong("the operator has a name", kMaxNameBytes);
  }
  if (!v1::Phase_IsValid(origin.phase())) {
    status = Invalid("the call has the unknown phase ", static_cast<int>(origin.phase()));
    origin.clear_phase();
  }
  return status;
}

absl::Status ValidateCall(const v1::Call& call, uint64_t memory_bytes) {
  ABSL_RETURN_IF_ERROR(ValidateHeader(call));
  ABSL_RETURN_IF_ERROR(ValidateArgumentNames(call));
  for (const v1::Argument& argument : call.arguments()) {
    absl::Status status = ValidateValue(argument.value(), call);
    if (status.ok()) status = ValidateValue(argument.mutated(), call);
    if (status.ok()) continue;
    return Invalid(NameArgument(argument.name(), argument.position()), " ", status.message());
  }
  double result_bytes = 0;
  for (int i = 0; i < call.results_size(); ++i) {
    const absl::Status status = ValidateValue(call.results(i), call);
    if (!status.ok()) return Invalid("result ", i, " ", status.message());
    result_bytes += ExpandedBytes(call.results(i));
  }
  ABSL_RETURN_IF_ERROR(ValidateExtras(call, result_bytes));
  if (result_bytes <= static_cast<double>(memory_bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the results expand to ", result_bytes,
                                                   " bytes, and a worker may use ", memory_bytes,
                                                   "; raise the server's --worker-memory"));
}

}  // namespace opjudge
