#include "server/repro/script.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <format>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/dtype.h"
#include "common/layout.h"
#include "common/text.h"
#include "inja/inja.hpp"
#include "server/report/names.h"

namespace opjudge {
namespace {

using nlohmann::json;

// A storage's start is cut off in whole multiples of this, so that a slice of a vast buffer stays
// small and keeps its alignment.
constexpr int64_t kTrimBytes = int64_t{1} << 20;
constexpr auto kArrayRoles = std::to_array({"expected", "allowance", "threshold"});

// Python reads a JSON string as JSON does.
std::string Quote(std::string_view text) { return json(ToUtf8(text)).dump(); }

std::string Real(double number) {
  if (!std::isfinite(number)) return std::format("float(\"{}\")", number);
  return json(number).dump();
}

std::string List(const auto& numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

std::string TorchName(v1::Dtype dtype) { return absl::StrCat("torch.", EnumName(dtype)); }

class Composer {
 public:
  explicit Composer(const v1::Evidence& evidence)
      : evidence_(evidence), names_(evidence.arrays_size()) {
    for (const v1::Argument& argument : evidence.call().arguments()) Survey(argument.value());
  }

  json Compose(std::string_view id) {
    const v1::Call& call = evidence_.call();
    const v1::Origin& origin = call.origin();
    data_ = {
        {"op", Quote(origin.op())},
        {"found", Quote(absl::StrCat("call ", id, ", step ", origin.step(), ", rank ",
                                     origin.rank(), ", ", EnumName(origin.phase())))},
        {"module", Quote(origin.module())},
        {"source", Quote(origin.source())},
        {"reason", Quote(evidence_.reason())},
        {"device", Quote(device_)},
        {"device_type", device_},
        {"is_intermittent", call.self_check().mode() == v1::SELF_CHECK_MODE_REPEAT},
    };
    for (const char* list : {"arguments", "tensors", "storages", "checks"})
      data_[list] = json::array();
    AddNumerics(call.numerics());
    const v1::Dtype autocast = call.self_check().autocast_dtype();
    if (autocast != v1::DTYPE_UNSPECIFIED) data_["autocast"] = TorchName(autocast);
    for (const v1::Argument& argument : call.arguments()) {
      const std::string& name =
          argument.name().empty() &&
                  std::cmp_less(argument.position(), evidence_.argument_names_size())
              ? evidence_.argument_names(static_cast<int>(argument.position()))
              : argument.name();
      std::string value = Expression(argument.value(), name);
      data_["arguments"].push_back({{"name", Quote(name)}, {"value", std::move(value)}});
    }
    for (const auto& [number, extent] : storages_) {
      data_["storages"].push_back(
          absl::StrCat(number, ": ", (extent.end - extent.start()) / 16 * 16 + 16));
    }
    for (const v1::Expectation& expectation : evidence_.expectations()) AddCheck(expectation);
    return std::move(data_);
  }

  std::vector<std::string> TakeNames() { return std::move(names_); }

 private:
  // In bytes.
  struct Extent {
    int64_t start() const { return first / kTrimBytes * kTrimBytes; }

    int64_t first = INT64_MAX;
    int64_t end = 0;
  };

  static int64_t BytesOf(const v1::Tensor& tensor) {
    const DtypeInfo* dtype = FindDtype(tensor.dtype());
    return dtype != nullptr ? dtype->bytes : 1;
  }

  static int64_t StorageOf(const v1::Tensor& tensor) {
    return tensor.storage() != 0 ? int64_t{tensor.storage()} : -int64_t{tensor.blob()};
  }

  void Survey(const v1::Value& value) {
    for (const v1::Value& item : value.list().items()) Survey(item);
    if (value.has_device() && value.device() != "cpu") device_ = value.device();
    if (!value.has_tensor()) return;
    const v1::Tensor& tensor = value.tensor();
    if (!tensor.device().empty()) device_ = tensor.device();
    const int64_t elements = SpannedElements(tensor.sizes(), tensor.strides()).value_or(0);
    Extent& extent = storages_[StorageOf(tensor)];
    extent.first = std::min(extent.first, tensor.storage_offset() * BytesOf(tensor));
    extent.end = std::max(extent.end, (tensor.storage_offset() + elements) * BytesOf(tensor));
  }

  std::string NameArray(uint32_t index, const std::string& name) {
    return Quote(names_.at(index) = name);
  }

  std::string AddTensor(const v1::Tensor& tensor, const std::string& name) {
    const int64_t storage = StorageOf(tensor);
    std::string key = NameArray(tensor.blob(), name);
    data_["tensors"].push_back({
        {"name", key},
        {"storage", storage},
        {"dtype", TorchName(tensor.dtype())},
        {"shape", List(tensor.sizes())},
        {"strides", List(tensor.strides())},
        {"offset", tensor.storage_offset() - storages_[storage].start() / BytesOf(tensor)},
        {"conjugate", tensor.conjugate()},
        {"negative", tensor.negative()},
    });
    if (tensor.device().empty() && device_ != "cpu") data_["host_storages"].push_back(storage);
    return absl::StrCat("tensors[", key, "]");
  }

  std::string Expression(const v1::Value& value, const std::string& name) {
    switch (value.kind_case()) {
      case v1::Value::kTensor:
        return AddTensor(value.tensor(), name);
      case v1::Value::kBoolean:
        return value.boolean() ? "True" : "False";
      case v1::Value::kInteger:
        return absl::StrCat(value.integer());
      case v1::Value::kUnsignedInteger:
        return absl::StrCat(value.unsigned_integer());
      case v1::Value::kReal:
        return Real(value.real());
      case v1::Value::kComplex:
        return absl::StrCat("complex(", Real(value.complex().real()), ", ",
                            Real(value.complex().imaginary()), ")");
      case v1::Value::kText:
        return Quote(value.text());
      case v1::Value::kList: {
        std::vector<std::string> items;
        for (const v1::Value& item : value.list().items()) {
          items.push_back(Expression(item, absl::StrCat(name, ".", items.size())));
        }
        return List(items);
      }
      case v1::Value::kDtype:
        return TorchName(value.dtype());
      case v1::Value::kDevice:
        return value.device() == device_ ? "device" : "torch.device(\"cpu\")";
      case v1::Value::kLayout:
        return "torch.strided";
      case v1::Value::kMemoryFormat:
        return absl::StrCat("getattr(torch, ", Quote(value.memory_format()), ")");
      default:
        return "None";
    }
  }

  void AddNumerics(const v1::Numerics& numerics) {
    const v1::Dtype dtype = numerics.default_dtype();
    data_["default_dtype"] = dtype == v1::DTYPE_UNSPECIFIED ? "" : TorchName(dtype);
    data_["matmul_bits"] = numerics.matmul_fraction_bits();
    data_["convolution_bits"] = numerics.convolution_fraction_bits();
    data_["reduced_float16"] = numerics.reduced_float16_reduction() ? "True" : "False";
    data_["reduced_bfloat16"] = numerics.reduced_bfloat16_reduction() ? "True" : "False";
    data_["flush_to_zero"] = numerics.flush_to_zero();
  }

  void AddCheck(const v1::Expectation& expectation) {
    const bool is_result = expectation.argument().empty();
    const std::string item =
        expectation.has_item() ? absl::StrCat("[", expectation.item(), "]") : "";
    const std::string place =
        is_result ? absl::StrCat("results[", expectation.result(), "]", item)
                  : absl::StrCat("arguments[", Quote(expectation.argument()), "]", item);
    const std::string demand(EnumName(expectation.demand()));
    json check = {
        {"demand", demand},
        {"place", place},
        {"label", Quote(place)},
        {"limit", Real(expectation.limit())},
        {"shape", List(expectation.form().shape())},
        {"dtype", expectation.form().dtype() == v1::DTYPE_UNSPECIFIED
                      ? "None"
                      : TorchName(expectation.form().dtype())},
    };
    const std::string suffix =
        data_["checks"].empty() ? "" : absl::StrCat(".", data_["checks"].size());
    for (int role = 0; role < expectation.arrays_size(); ++role) {
      check[kArrayRoles.at(role)] = NameArray(
          expectation.arrays(role), absl::StrCat("opjudge.", kArrayRoles.at(role), suffix));
    }
    data_["checks"].push_back(std::move(check));
    data_["demands"][demand] = true;
  }

  const v1::Evidence& evidence_;
  std::vector<std::string> names_;
  std::string device_ = "cpu";
  std::map<int64_t, Extent> storages_;
  json data_;
};

}  // namespace

absl::StatusOr<Script> WriteScript(const v1::Evidence& evidence, std::string_view id,
                                   const std::filesystem::path& pattern) {
  try {
    Composer composer(evidence);
    inja::Environment templates;
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    std::string text = templates.render_file(pattern.native(), composer.Compose(id));
    return Script{std::move(text), composer.TakeNames()};
  } catch (const std::exception& error) {
    return absl::InternalError(
        absl::StrCat("cannot write the script (", error.what(), "); reinstall or upgrade opjudge"));
  }
}

}  // namespace opjudge
