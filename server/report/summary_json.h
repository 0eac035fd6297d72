// The parts that the reports' JSON documents share. Each writes members of an open object.
#pragma once

#include <vector>

#include "rapidjson/prettywriter.h"
#include "rapidjson/stringbuffer.h"
#include "server/report/json_writer.h"
#include "server/report/summary.h"
#include "server/sink/archive.h"

namespace opjudge {

using ReportWriter = JsonWriter<rapidjson::PrettyWriter<rapidjson::StringBuffer>>;

void WriteRun(const char* key, const Run& run, ReportWriter& json);
void WriteFindings(const char* key, const std::vector<FailureGroup>& findings, ReportWriter& json);
// `totals`, `failures`, `warnings`, `overflows`, `skips`, `unchecked` and `last_calls`.
void WriteSummary(const Summary& summary, ReportWriter& json);

}  // namespace opjudge
