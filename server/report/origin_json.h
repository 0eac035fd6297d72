#pragma once

#include "proto/opjudge/v1/call.pb.h"
#include "server/report/json_writer.h"
#include "server/report/names.h"

namespace opjudge {

// Writes members of an open object.
template <typename Writer>
void WriteOrigin(const v1::Origin& origin, JsonWriter<Writer>& json) {
  json.Field("rank", origin.rank());
  json.Field("step", origin.step());
  json.Field("op", origin.op());
  json.Field("phase", EnumName(origin.phase()));
  json.Field("module", origin.module());
  json.Field("source", origin.source());
}

}  // namespace opjudge
