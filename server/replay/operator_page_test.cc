#include "server/replay/operator_page.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "server/replay/operator_table.h"

namespace opjudge {
namespace {

TEST(OperatorPageTest, IsUpToDate) {
  std::ostringstream committed;
  committed << std::ifstream("docs/operators.md").rdbuf();
  EXPECT_TRUE(committed.str() == OperatorPage())
      << "run: ./dev bazel run //server/replay:print_operator_page > docs/operators.md";
}

TEST(OperatorPageTest, WhatItCallsSkippedHasNoRule) {
  for (const Omission& omission : AllOmissions()) {
    for (const std::string_view name : NamesOf({.names = omission.names})) {
      EXPECT_EQ(FindRule("aten::" + std::string(name)), nullptr) << name;
    }
  }
}

}  // namespace
}  // namespace opjudge
