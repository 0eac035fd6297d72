#pragma once

#include <string>
#include <string_view>

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Appends the verdict as one line of JSON, with its newline.
void AppendJsonLine(std::string_view client, const v1::Verdict& verdict, std::string& out);

}  // namespace opjudge
