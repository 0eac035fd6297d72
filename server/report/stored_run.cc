#include "server/report/stored_run.h"

#include <string>

#include "absl/status/status_macros.h"
#include "rapidjson/prettywriter.h"
#include "rapidjson/stringbuffer.h"
#include "server/report/json.h"
#include "server/report/json_writer.h"
#include "server/report/names.h"
#include "server/report/summary.h"

namespace opjudge {
namespace {

using Writer = JsonWriter<rapidjson::PrettyWriter<rapidjson::StringBuffer>>;

constexpr size_t kFlushBytes = 64 << 10;

absl::StatusOr<Summary> Summarize(
    Archive& archive, const Run& run,
    absl::FunctionRef<void(const Client&, const v1::Verdict&)> visit) {
  Summary summary;
  ABSL_RETURN_IF_ERROR(archive.ReadRun(
      run,
      [&](const Client& client, const v1::Verdict& verdict) {
        summary.AddVerdict(client.id, verdict);
        visit(client, verdict);
        return absl::OkStatus();
      },
      [&](const Client&, const v1::Account* account) {
        summary.AddClient(account);
        return absl::OkStatus();
      }));
  return summary;
}

void WriteArray(Writer& json, const char* key, const auto& items, const auto& write_item) {
  json.Key(key);
  json.StartArray();
  for (const auto& item : items) write_item(item);
  json.EndArray();
}

void WriteRun(const Run& run, Writer& json) {
  json.Key("run");
  json.StartObject();
  json.Field("name", run.name);
  json.Field("owner", run.owner);
  json.Field("standard", run.standard);
  json.Field("command", run.command);
  json.Field("started", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", run.started, absl::UTCTimeZone()));
  json.EndObject();
}

void WriteTotals(const Summary& summary, Writer& json) {
  json.Key("totals");
  json.StartObject();
  json.Field("calls", summary.calls());
  json.Field("passed", summary.passed());
  json.Field("warned", summary.warned());
  json.Field("failed", summary.failed());
  json.Field("skipped", summary.skipped());
  json.Field("undelivered", summary.undelivered());
  json.Key("complete");
  json.Bool(summary.complete());
  WriteArray(json, "gaps", summary.Gaps(), [&](const std::string& gap) { json.Text(gap); });
  json.EndObject();
}

void WriteFailure(const FailureGroup& group, Writer& json) {
  json.StartObject();
  json.Field("op", group.first.op);
  json.Field("dtype", EnumName(group.dtype));
  json.Field("cause", EnumName(group.cause));
  json.Field("count", group.count);
  json.Field("first_id", group.first.id);
  json.Field("reason", group.first.reason);
  json.Field("first_step", group.first.position.step);
  json.Field("last_step", group.last_step);
  WriteArray(json, "ranks", group.ranks, [&](uint32_t rank) { json.Uint(rank); });
  WriteArray(json, "places", group.SortedPlaces(), [&](const Place* place) {
    json.StartObject();
    json.Field("module", place->module);
    json.Field("source", place->source);
    json.Field("phase", EnumName(place->phase));
    json.EndObject();
  });
  json.EndObject();
}

void WriteSkip(const SkipGroup& group, Writer& json) {
  json.StartObject();
  json.Field("cause", EnumName(group.cause));
  json.Field("count", group.count);
  json.Field("first_id", group.first.id);
  json.Field("reason", group.first.reason);
  WriteArray(json, "operators", group.SortedOperators(), [&](const auto& entry) {
    json.StartObject();
    json.Field("op", entry.first);
    json.Field("count", entry.second);
    json.EndObject();
  });
  json.EndObject();
}

void WriteUnchecked(const Unchecked& item, Writer& json) {
  json.StartObject();
  json.Field("kind", EnumName(item.kind));
  json.Field("what", item.what);
  json.Field("count", item.count);
  json.EndObject();
}

void WriteLastCall(const LastCall& call, Writer& json) {
  json.StartObject();
  json.Field("rank", call.origin.rank());
  json.Field("step", call.origin.step());
  json.Field("op", call.origin.op());
  json.Field("phase", EnumName(call.origin.phase()));
  json.Field("module", call.origin.module());
  json.Field("source", call.origin.source());
  json.Key("returned");
  json.Bool(call.returned);
  json.EndObject();
}

}  // namespace

absl::Status WriteTextReport(Archive& archive, const Run& run, bool colour, std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const Summary summary,
                        Summarize(archive, run, [](const Client&, const v1::Verdict&) {}));
  out << RenderText(summary, run.name, colour);
  return absl::OkStatus();
}

absl::Status WriteJsonReport(Archive& archive, const Run& run, std::ostream& out) {
  rapidjson::StringBuffer buffer;
  const auto flush = [&] {
    out.write(buffer.GetString(), static_cast<std::streamsize>(buffer.GetSize()));
    buffer.Clear();
  };
  Writer json(buffer);
  json.SetIndent(' ', 2);
  json.StartObject();
  WriteRun(run, json);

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

  WriteTotals(summary, json);
  WriteArray(json, "failures", summary.Failures(),
             [&](const FailureGroup* group) { WriteFailure(*group, json); });
  WriteArray(json, "warnings", summary.Warnings(),
             [&](const FailureGroup* group) { WriteFailure(*group, json); });
  WriteArray(json, "skips", summary.Skips(),
             [&](const SkipGroup* group) { WriteSkip(*group, json); });
  WriteArray(json, "unchecked", summary.UncheckedCounts(),
             [&](const Unchecked& item) { WriteUnchecked(item, json); });
  WriteArray(json, "last_calls", summary.last_calls(),
             [&](const LastCall& call) { WriteLastCall(call, json); });
  json.EndObject();
  buffer.Put('\n');
  flush();
  return absl::OkStatus();
}

}  // namespace opjudge
