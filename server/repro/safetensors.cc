#include "server/repro/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "common/dtype.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "server/report/json_writer.h"

namespace opjudge {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Entry {
  std::string_view name;
  std::string_view dtype;
  int element_bytes;
  std::vector<int64_t> shape;
  std::string_view values;
};

// Those that every release of the library reads.
std::string_view FormatName(v1::Dtype dtype) {
  static const std::map<v1::Dtype, std::string_view> kNames = {
      {v1::DTYPE_BOOL, "BOOL"},   {v1::DTYPE_INT8, "I8"},       {v1::DTYPE_INT16, "I16"},
      {v1::DTYPE_INT32, "I32"},   {v1::DTYPE_INT64, "I64"},     {v1::DTYPE_UINT8, "U8"},
      {v1::DTYPE_FLOAT16, "F16"}, {v1::DTYPE_BFLOAT16, "BF16"}, {v1::DTYPE_FLOAT32, "F32"},
      {v1::DTYPE_FLOAT64, "F64"},
  };
  const auto found = kNames.find(dtype);
  return found != kNames.end() ? found->second : "";
}

std::string Header(const std::vector<Entry>& entries) {
  rapidjson::StringBuffer buffer;
  JsonWriter<rapidjson::Writer<rapidjson::StringBuffer>> json(buffer);
  json.StartObject();
  uint64_t start = 0;
  for (const Entry& entry : entries) {
    json.Text(entry.name);
    json.StartObject();
    json.Field("dtype", entry.dtype);
    json.Array("shape", entry.shape, [&](int64_t size) { json.Int64(size); });
    json.Array("data_offsets", std::vector{start, start + entry.values.size()},
               [&](uint64_t offset) { json.Uint64(offset); });
    json.EndObject();
    start += entry.values.size();
  }
  json.EndObject();
  std::string header = buffer.GetString();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  return header;
}

}  // namespace

absl::Status WriteSafetensors(const v1::Evidence& evidence, std::span<const std::string> names,
                              std::string_view data, std::ostream& out) {
  absl::Status damaged =
      absl::DataLossError("the call's tensors are damaged or were just deleted; try another call");
  std::vector<Entry> entries;
  for (const v1::Array& array : evidence.arrays()) {
    const DtypeInfo* dtype = FindDtype(array.dtype());
    if (dtype == nullptr) return damaged;
    uint64_t bytes = dtype->bytes;
    for (const int64_t size : array.shape()) {
      if (__builtin_mul_overflow(bytes, size, &bytes)) return damaged;
    }
    if (bytes > data.size()) return damaged;
    Entry entry{names[entries.size()],
                FormatName(array.dtype()),
                dtype->bytes,
                {array.shape().begin(), array.shape().end()},
                data.substr(0, bytes)};
    if (entry.dtype.empty()) {
      entry.dtype = "U8";
      entry.shape.push_back(dtype->bytes);
    }
    entries.push_back(std::move(entry));
    data.remove_prefix(bytes);
  }
  // The format has no padding, so only this order aligns all values.
  std::ranges::stable_sort(entries, std::greater(), &Entry::element_bytes);
  const std::string header = Header(entries);
  const uint64_t header_bytes = header.size();
  out.write(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) << header;
  for (const Entry& entry : entries) out << entry.values;
  return absl::OkStatus();
}

}  // namespace opjudge
