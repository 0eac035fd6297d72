#include "server/report/summary_json.h"

#include <string>

#include "server/report/names.h"
#include "server/report/origin_json.h"

namespace opjudge {
namespace {

void WriteTotals(const Summary& summary, ReportWriter& json) {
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
  json.Array("gaps", summary.Gaps(), [&](const std::string& gap) { json.Text(gap); });
  json.EndObject();
}

void WriteFailure(const FailureGroup& group, ReportWriter& json) {
  json.StartObject();
  json.Field("op", group.first.op);
  json.Field("dtype", EnumName(group.dtype));
  json.Field("cause", EnumName(group.cause));
  json.Field("count", group.count);
  json.Field("first_id", group.first.id);
  json.Field("reason", group.first.reason);
  json.Field("contrast", group.contrast);
  json.Field("repro", group.repro_command);
  json.Field("first_step", group.first.position.step);
  json.Field("last_step", group.last_step);
  json.Array("ranks", group.ranks, [&](uint32_t rank) { json.Uint(rank); });
  json.Array("shapes", group.traits.shapes, [&](const Shape& shape) {
    json.StartArray();
    for (const int64_t size : shape) json.Int64(size);
    json.EndArray();
  });
  json.Array("places", group.SortedPlaces(), [&](const Place* place) {
    json.StartObject();
    json.Field("module", place->module);
    json.Field("source", place->source);
    json.Field("phase", EnumName(place->phase));
    json.EndObject();
  });
  json.EndObject();
}

void WriteSkip(const SkipGroup& group, ReportWriter& json) {
  json.StartObject();
  json.Field("cause", EnumName(group.cause));
  json.Field("count", group.count);
  json.Field("first_id", group.first.id);
  json.Field("reason", group.first.reason);
  json.Array("operators", group.SortedOperators(), [&](const auto& entry) {
    json.StartObject();
    json.Field("op", entry.first);
    json.Field("count", entry.second);
    json.EndObject();
  });
  json.EndObject();
}

void WriteUnchecked(const Unchecked& item, ReportWriter& json) {
  json.StartObject();
  json.Field("kind", EnumName(item.kind));
  json.Field("what", item.what);
  json.Field("count", item.count);
  json.EndObject();
}

void WriteOverflow(const FirstOverflow& first, ReportWriter& json) {
  json.StartObject();
  json.Field("id", first.id);
  WriteOrigin(first.origin, json);
  json.Field("dtype", EnumName(first.dtype));
  json.Field("kind", EnumName(first.kind));
  json.Field("reason", first.Explanation());
  json.Field("count", first.count);
  json.EndObject();
}

void WriteLastCall(const LastCall& call, ReportWriter& json) {
  json.StartObject();
  WriteOrigin(call.origin, json);
  json.Key("returned");
  json.Bool(call.returned);
  json.EndObject();
}

}  // namespace

void WriteRun(const char* key, const Run& run, ReportWriter& json) {
  json.Key(key);
  json.StartObject();
  json.Field("name", run.name);
  json.Field("owner", run.owner);
  json.Field("standard", run.standard);
  json.Field("command", run.command);
  json.Field("started", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", run.started, absl::UTCTimeZone()));
  json.EndObject();
}

void WriteFindings(const char* key, const std::vector<FailureGroup>& findings, ReportWriter& json) {
  json.Array(key, findings, [&](const FailureGroup& group) { WriteFailure(group, json); });
}

void WriteSummary(const Summary& summary, ReportWriter& json) {
  WriteTotals(summary, json);
  WriteFindings("failures", summary.Failures(), json);
  WriteFindings("warnings", summary.Warnings(), json);
  json.Array("overflows", summary.FirstOverflows(),
             [&](const FirstOverflow& first) { WriteOverflow(first, json); });
  json.Array("skips", summary.Skips(), [&](const SkipGroup* group) { WriteSkip(*group, json); });
  json.Array("unchecked", summary.UncheckedCounts(),
             [&](const Unchecked& item) { WriteUnchecked(item, json); });
  json.Array("last_calls", summary.last_calls(),
             [&](const LastCall& call) { WriteLastCall(call, json); });
}

}  // namespace opjudge
