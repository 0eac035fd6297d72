#pragma once

#include <string>

namespace opjudge {

// The text of docs/operators.md, from the operator table.
std::string OperatorPage();

}  // namespace opjudge
