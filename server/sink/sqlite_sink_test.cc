#include "server/sink/sqlite_sink.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/sink/sqlite.h"
#include "server/sink/suite.h"

namespace opjudge {

std::string EmptyDatabase() {
  static int count = 0;
  return testing::TempDir() + "/db" + std::to_string(count++);
}

namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SqliteSinkTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directory(folder_);
    fs::current_path(folder_);
  }
  void TearDown() override { fs::remove_all(folder_); }

  static std::unique_ptr<Sink> Open(SinkAccess access = SinkAccess::kWrite) {
    return OpenSqliteSink("db", access).value();
  }
  static std::string Refusal(const std::string& path, SinkAccess access = SinkAccess::kWrite) {
    return std::string(OpenSqliteSink(path, access).status().message());
  }
  static void RunSql(const std::string& sql) {
    auto raw = sqlite::Connection::Open("db", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "db");
    ASSERT_EQ(raw.value().ExecuteScript(sql), absl::OkStatus());
  }

  // Every file of the folder, with its bytes.
  std::map<fs::path, std::string> Files() const {
    std::map<fs::path, std::string> files;
    for (const fs::path& path : fs::directory_iterator(folder_)) {
      files[path] = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    }
    return files;
  }

  void ExpectRefusedUntouched(const std::string& words) const {
    const auto before = Files();
    EXPECT_THAT(Refusal("db"), HasSubstr(words));
    EXPECT_THAT(Refusal("db", SinkAccess::kRead), HasSubstr(words));
    EXPECT_TRUE(Files() == before);
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "sink";
};

TEST_F(SqliteSinkTest, ReadingChangesNothing) {
  Join(*Open(), "run", "a");
  const auto before = Files();
  EXPECT_FALSE(Open(SinkAccess::kRead)->OpenRun({.name = "other"}).ok());
  EXPECT_TRUE(Files() == before);
}

TEST_F(SqliteSinkTest, RefusesNewerSchema) {
  Open();
  RunSql("PRAGMA user_version = 1000");
  ExpectRefusedUntouched("a newer opjudge");
}

TEST_F(SqliteSinkTest, RefusesDatabaseOfAnotherProgram) {
  RunSql("PRAGMA journal_mode = WAL; CREATE TABLE theirs (x)");
  ExpectRefusedUntouched("not an opjudge database");
}

TEST_F(SqliteSinkTest, RefusesText) {
  for (const size_t size : {1, 5000}) {
    std::ofstream("db") << std::string(size, 'x');
    ExpectRefusedUntouched("not an opjudge database");
  }
}

TEST_F(SqliteSinkTest, ExplainsBadPaths) {
  EXPECT_THAT(Refusal("db", SinkAccess::kRead), HasSubstr("there is no database db"));
  EXPECT_THAT(Refusal("absent/db"), HasSubstr("there is no folder absent"));
  EXPECT_THAT(Refusal("."), HasSubstr("is a folder"));
  EXPECT_TRUE(Files().empty());
}

TEST_F(SqliteSinkTest, NoPathIsSpecial) {
  for (const char* path : {":memory:", "file:db?mode=memory"}) {
    ASSERT_TRUE(OpenSqliteSink(path, SinkAccess::kWrite).ok());
    EXPECT_TRUE(fs::exists(path));
  }
}

TEST_F(SqliteSinkTest, RecoversFromAFullDisk) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &none);
  const absl::Status full = AppendOne(*sink, client, MakeVerdict(0));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(full.message(), HasSubstr("free some space"));
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(1)), absl::OkStatus());
  EXPECT_THAT(Read(*sink, "run"), ElementsAre(testing::Key(testing::Pair("a", 1))));
}

}  // namespace
}  // namespace opjudge
