#include "server/report/difference.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

Run StoreFailures(Sink& sink, const std::string& name, const std::vector<std::string>& ops) {
  Run run = sink.OpenRun({.name = name}).value();
  const Sink::ClientKey client = sink.OpenClient(run, {.id = name}).value();
  std::vector<v1::Verdict> verdicts(ops.size());
  std::vector<Sink::Entry> entries;
  for (v1::Verdict& verdict : verdicts) {
    verdict.set_status(v1::STATUS_FAIL);
    verdict.mutable_origin()->set_sequence(entries.size());
    verdict.mutable_origin()->set_op(ops[entries.size()]);
    entries.push_back({client, &verdict});
  }
  EXPECT_EQ(sink.Append(entries), absl::OkStatus());
  return run;
}

TEST(DifferenceTest, AFindingForWhichTheSummaryHasNoRoomIsNotGone) {
  const auto sink = OpenSqliteSink("", SinkAccess::kWrite).value();
  std::vector<std::string> ops(5000);
  for (size_t i = 0; i < ops.size(); ++i) ops[i] = absl::StrCat("op", i);
  const opjudge::Run before = StoreFailures(*sink, "before", {ops.back()});
  const opjudge::Run after = StoreFailures(*sink, "after", ops);
  const Difference difference = Difference::Between(*sink, after, before).value();
  EXPECT_LT(difference.fresh.size(), ops.size() - 1);
  EXPECT_TRUE(difference.gone.empty());
  ASSERT_EQ(difference.still.size(), 1);
  EXPECT_EQ(difference.still[0].first.op, ops.back());
}

}  // namespace
}  // namespace opjudge
