#include <filesystem>
#include <sstream>

#include "cli/offline/report.h"
#include "cli/offline/runs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "rapidjson/document.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

void StoreRun(const std::string& name, v1::Status status, uint64_t stored, uint64_t captured) {
  const auto sink = OpenSqliteSink("db", SinkAccess::kWrite).value();
  ASSERT_TRUE(sink->OpenRun({.name = name, .command = "python\ntrain.py"}).ok());
  const Sink::ClientKey client = sink->OpenClient({.name = name}, {.id = name}).value();
  std::vector<v1::Verdict> verdicts(stored);
  std::vector<Sink::Entry> entries;
  for (v1::Verdict& verdict : verdicts) {
    verdict.mutable_origin()->set_sequence(entries.size());
    verdict.set_status(status);
    entries.push_back({client, &verdict});
  }
  ASSERT_TRUE(sink->Append(entries).ok());
  v1::Account account;
  account.set_captured(captured);
  ASSERT_TRUE(sink->CloseClient(client, account).ok());
}

class CommandsTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directory(folder_);
    fs::current_path(folder_);
    StoreRun("good", v1::STATUS_PASS, 2, 2);
    StoreRun("torn", v1::STATUS_PASS, 2, 3);
    StoreRun("bad", v1::STATUS_FAIL, 1500, 1500);
  }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::path(testing::TempDir()) / "offline";
  std::ostringstream out_;
};

TEST_F(CommandsTest, RunsShowsEachResult) {
  ASSERT_EQ(ListRuns({"db"}, out_), absl::OkStatus());
  EXPECT_THAT(out_.str(), ContainsRegex("RUN .*\ngood .* pass .*\ntorn .* incomplete .*\n"
                                        "bad .* fail +0 +0 +1,500 +0  python.ntrain.py\n"));
}

TEST_F(CommandsTest, JsonReportOfTheLatestRunIsOneDocument) {
  ASSERT_EQ(Report({.source = {"db"}, .format = "json"}, out_), absl::OkStatus());
  rapidjson::Document report;
  ASSERT_FALSE(report.Parse(out_.str().c_str()).HasParseError());
  EXPECT_STREQ(report["run"]["name"].GetString(), "bad");
  EXPECT_EQ(report["verdicts"].Size(), 1500);
  EXPECT_EQ(report["totals"]["failed"].GetInt(), 1500);
  EXPECT_STREQ(report["failures"][0]["first_id"].GetString(), "bad-0");
}

TEST_F(CommandsTest, TextReportOfANamedRun) {
  ASSERT_EQ(Report({.source = {"db"}, .run = "torn"}, out_), absl::OkStatus());
  EXPECT_EQ(out_.str(),
            "Run torn: 2 passed, 0 failed, 0 skipped, 1 undelivered, of 3 calls\n"
            "Incomplete: 1 call was captured but undelivered\n");
}

TEST_F(CommandsTest, UnknownRunCreatesNoFile) {
  EXPECT_TRUE(absl::IsNotFound(Report({.source = {"db"}, .run = "absent", .out = "out"}, out_)));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(CommandsTest, ReportSparesTheDatabase) {
  fs::create_symlink("db", "link");
  for (const char* path : {"./db", "link", "db-wal", "db-shm"}) {
    EXPECT_THAT(Report({.source = {"db"}, .out = path}, out_).message(), HasSubstr("destroy"));
  }
  EXPECT_EQ(ListRuns({"db"}, out_), absl::OkStatus());
}

TEST_F(CommandsTest, ReportNoticesWriteErrors) {
  EXPECT_THAT(Report({.source = {"db"}, .out = "absent/out"}, out_).message(),
              HasSubstr("No such file"));
  EXPECT_THAT(Report({.source = {"db"}, .format = "json", .out = "/dev/full"}, out_).message(),
              HasSubstr("No space left"));
}

}  // namespace
}  // namespace opjudge
