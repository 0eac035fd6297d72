#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "server/sink/postgres.h"
#include "server/sink/postgres_schema.h"
#include "server/sink/retention.h"
#include "server/sink/suite.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

std::string Url() {
  const char* url = std::getenv("OPJUDGE_TEST_DATABASE");
  if (url == nullptr) throw std::runtime_error("run ./dev test tests/test_postgres.py");
  return url;
}

postgres::Connection Connect() {
  return postgres::Connection::Open(Url(), SinkAccess::kWrite).value();
}

void RunSql(const char* sql) { ASSERT_EQ(Connect().ExecuteScript(sql), absl::OkStatus()); }

class PostgresSinkTest : public SinkTest {
 protected:
  void ExpectRefused(const std::string& words) const {
    for (const SinkAccess access : {SinkAccess::kWrite, SinkAccess::kRead}) {
      EXPECT_THAT(OpenSink(database_, access).status().message(), HasSubstr(words));
    }
  }
};

TEST_F(PostgresSinkTest, RefusesNewerSchema) {
  Open();
  RunSql("UPDATE opjudge_version SET version = 1000");
  ExpectRefused("a newer opjudge");
}

TEST_F(PostgresSinkTest, RefusesTablesOfAnotherProgram) {
  RunSql("CREATE SCHEMA opjudge; CREATE TABLE theirs ()");
  ExpectRefused("not an opjudge database");
}

TEST_F(PostgresSinkTest, ReadingChangesNothing) {
  EXPECT_THAT(OpenSink(database_, SinkAccess::kRead).status().message(), HasSubstr("no tables"));
  Open();
  EXPECT_FALSE(Open(SinkAccess::kRead)->OpenRun({.name = "run"}).ok());
}

TEST_F(PostgresSinkTest, AMigrationIsAppliedOnceOrNotAtAll) {
  Join(*Open(), "run", "a");
  const postgres::Migrations known = postgres::KnownMigrations();
  std::vector<const char*> later(known.begin(), known.end());
  later.push_back("UPDATE client SET passed = passed + 1");
  later.push_back("a mistake");
  postgres::Connection database = Connect();
  EXPECT_FALSE(Migrate(database, later).ok());
  EXPECT_EQ(CheckSchema(database), absl::OkStatus());

  later.pop_back();
  std::vector<std::jthread> replicas(4);
  for (std::jthread& replica : replicas) {
    replica = std::jthread([&] {
      postgres::Connection own = Connect();
      EXPECT_EQ(Migrate(own, later), absl::OkStatus());
    });
  }
  replicas.clear();
  EXPECT_EQ(database.Number("SELECT passed FROM client").value(), 1);
  EXPECT_EQ(CheckSchema(database, later), absl::OkStatus());
}

TEST_F(PostgresSinkTest, RetentionSparesARunThatAnotherReplicaMayBeWriting) {
  Join(*Open(), "run", "a");
  const auto sink = Open();
  EXPECT_FALSE(sink->DeleteRun(sink->ListActivity()->front()).value());
  ASSERT_EQ(Connect().Execute("UPDATE run SET updated = ?1",
                              absl::ToUnixNanos(absl::Now() - 2 * Retention::kGrace)),
            absl::OkStatus());
  EXPECT_TRUE(sink->DeleteRun(sink->ListActivity()->front()).value());
}

}  // namespace

std::string EmptyDatabase() {
  RunSql("DROP SCHEMA IF EXISTS opjudge CASCADE");
  return Url();
}

}  // namespace opjudge
