#include "server/report/json.h"

#include <algorithm>

#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "server/report/json_writer.h"
#include "server/report/names.h"
#include "server/report/origin_json.h"

namespace opjudge {
namespace {

using Writer = JsonWriter<rapidjson::Writer<rapidjson::StringBuffer>>;

// Enough for most lines, and small enough for malloc's fast path.
constexpr size_t kLineBytes = 1024;

void WriteOutput(const v1::Output& output, Writer& json) {
  json.StartObject();
  json.Field("dtype", EnumName(output.dtype()));
  json.Array("shape", output.shape(), [&](int64_t size) { json.Int64(size); });
  json.Key("metrics");
  json.StartObject();
  for (int i = 0; i < std::min(output.metrics_size(), output.values_size()); ++i) {
    // The metrics of a newer server have no name here, and would all share one key.
    if (!v1::Metric_IsValid(output.metrics(i))) continue;
    json.Text(EnumName(output.metrics(i)));
    json.Number(output.values(i));
  }
  json.EndObject();
  json.EndObject();
}

}  // namespace

void AppendJsonLine(std::string_view client, const v1::Verdict& verdict, std::string& out) {
  rapidjson::StringBuffer line(nullptr, kLineBytes);
  Writer json(line);
  const v1::Origin& origin = verdict.origin();
  json.StartObject();
  json.Field("id", CallId(client, origin.sequence()));
  WriteOrigin(origin, json);
  json.Field("status", EnumName(verdict.status()));
  json.Field("cause", EnumName(verdict.cause()));
  json.Field("reason", verdict.reason());
  if (verdict.overflow() != v1::OVERFLOW_UNSPECIFIED)
    json.Field("overflow", EnumName(verdict.overflow()));
  json.Array("outputs", verdict.outputs(),
             [&](const v1::Output& output) { WriteOutput(output, json); });
  json.EndObject();
  out.append(line.GetString(), line.GetSize()).push_back('\n');
}

}  // namespace opjudge
