#include "server/report/stored_run.h"

#include <string>

#include "absl/status/status_macros.h"
#include "server/report/json.h"
#include "server/report/summarize.h"
#include "server/report/summary_json.h"

namespace opjudge {
namespace {

constexpr size_t kFlushBytes = 64 << 10;

}  // namespace

absl::Status WriteTextReport(Archive& archive, const Run& run, bool colour, std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const Summary summary, Summarize(archive, run));
  out << RenderText(summary, run.name, colour);
  return absl::OkStatus();
}

absl::Status WriteJsonReport(Archive& archive, const Run& run, std::ostream& out) {
  rapidjson::StringBuffer buffer;
  const auto flush = [&] {
    out.write(buffer.GetString(), static_cast<std::streamsize>(buffer.GetSize()));
    buffer.Clear();
  };
  ReportWriter json(buffer);
  json.SetIndent(' ', 2);
  json.StartObject();
  WriteRun("run", run, json);

  // The verdicts come before what sums them up, so that one pass gives both.
  json.Key("verdicts");
  json.StartArray();
  std::string line;
  const auto write_verdict = [&](const Client& client, const v1::Verdict& verdict) {
    line.clear();
    AppendJsonLine(client.id, verdict, line);
    json.RawValue(line.data(), line.size() - 1, rapidjson::kObjectType);
    if (buffer.GetSize() >= kFlushBytes) flush();
  };
  ABSL_ASSIGN_OR_RETURN(const Summary summary, Summarize(archive, run, write_verdict));
  json.EndArray();

  WriteSummary(summary, json);
  json.EndObject();
  buffer.Put('\n');
  flush();
  return absl::OkStatus();
}

}  // namespace opjudge
