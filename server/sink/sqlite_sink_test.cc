#include "server/sink/sqlite_sink.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <random>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/sink/sqlite.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Verdicts as bytes, by client and sequence.
using Contents = std::map<std::pair<std::string, uint64_t>, std::string>;

v1::Verdict MakeVerdict(uint64_t sequence, v1::Status status = v1::STATUS_PASS) {
  v1::Verdict verdict;
  verdict.mutable_origin()->set_sequence(sequence);
  verdict.set_status(status);
  return verdict;
}

v1::Verdict RandomVerdict(std::mt19937& random) {
  const auto text = [&] {
    std::string bytes(random() % 20, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  v1::Verdict verdict = MakeVerdict(random() % 100, static_cast<v1::Status>(random() % 5));
  verdict.set_cause(static_cast<v1::Cause>(random() % 100));
  verdict.set_reason(text());
  v1::Origin& origin = *verdict.mutable_origin();
  origin.set_op(text());
  origin.set_rank(random());
  origin.set_step(-random());
  origin.set_phase(static_cast<v1::Phase>(random() % 4));
  origin.set_module(text());
  origin.set_source(text());
  for (auto count = random() % 3; count > 0; --count) verdict.add_outputs()->add_shape(7);
  return verdict;
}

absl::Status AppendOne(Sink& sink, Sink::ClientKey client, v1::Verdict verdict) {
  Sink::Entry entry{client, &verdict};
  return sink.Append({&entry, 1});
}

Sink::ClientKey Join(Sink& sink, const std::string& run, const std::string& client) {
  return sink.OpenClient(sink.OpenRun({.name = run}).value(), {.id = client}).value();
}

Contents Read(Sink& sink, std::string_view run) {
  Contents contents;
  const auto keep = [&](const Client& client, const v1::Verdict& verdict) {
    contents[{client.id, verdict.origin().sequence()}] = verdict.SerializeAsString();
    return absl::OkStatus();
  };
  const auto ignore = [](const Client&, const v1::Account*) { return absl::OkStatus(); };
  EXPECT_EQ(sink.ReadRun(sink.FindRun(run).value(), keep, ignore), absl::OkStatus());
  return contents;
}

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

TEST_F(SqliteSinkTest, KeepsTheFirstVerdictOfEachCallExactly) {
  std::mt19937 random(1);
  Contents expected;
  for (const std::string client : {"a", "b", "a"}) {
    const auto sink = Open();
    const Sink::ClientKey key = Join(*sink, "run", client);
    std::vector<v1::Verdict> verdicts(150);
    std::vector<Sink::Entry> entries;
    for (v1::Verdict& verdict : verdicts) {
      verdict = RandomVerdict(random);
      entries.push_back({key, &verdict});
      expected.try_emplace({client, verdict.origin().sequence()}, verdict.SerializeAsString());
    }
    ASSERT_EQ(sink->Append(entries), absl::OkStatus());
  }
  const auto sink = Open(SinkAccess::kRead);
  EXPECT_TRUE(Read(*sink, "run") == expected);
  const RunTotals totals = sink->ListRuns()->at(0);
  EXPECT_EQ(totals.passed + totals.warned + totals.failed + totals.skipped, expected.size());
}

TEST_F(SqliteSinkTest, ACallThatComesAgainGetsItsStoredVerdict) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0, v1::STATUS_FAIL)), absl::OkStatus());
  v1::Verdict again = MakeVerdict(0, v1::STATUS_SKIP);
  Sink::Entry entry{client, &again};
  ASSERT_EQ(sink->Append({&entry, 1}), absl::OkStatus());
  EXPECT_FALSE(entry.is_new);
  EXPECT_EQ(again.status(), v1::STATUS_FAIL);
}

TEST_F(SqliteSinkTest, EachOwnerHasNamesOfItsOwn) {
  const auto sink = Open();
  for (const char* owner : {"red", "blue"}) {
    EXPECT_EQ(sink->OpenRun({.owner = owner, .name = "run", .command = owner})->command, owner);
    EXPECT_TRUE(sink->OpenClient({.owner = owner, .name = "run"}, {.id = "a"}).ok());
  }
  EXPECT_EQ(sink->FindRunFor({.name = "red"}, "run")->owner, "red");
  EXPECT_EQ(sink->FindRunFor({.name = "red"}, "")->owner, "red");
  EXPECT_TRUE(absl::IsNotFound(sink->FindRunFor({.name = "red"}, "blue/run").status()));
  EXPECT_TRUE(sink->ListRunsFor({.name = "green"})->empty());
  EXPECT_EQ(sink->FindRunFor({.name = "blue", .sees_all = true}, "run")->owner, "blue");
  EXPECT_THAT(sink->FindRun("run").status().message(), HasSubstr("several owners"));
  // A name that imitates another owner's run does not take its place.
  ASSERT_TRUE(sink->OpenRun({.owner = "red", .name = "blue/run"}).ok());
  EXPECT_EQ(sink->FindRun("blue/run")->owner, "blue");
}

TEST_F(SqliteSinkTest, AReaderHoldsNoWriterUp) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0)), absl::OkStatus());
  const auto write = [&](const Client&, const auto&) {
    return AppendOne(*sink, client, MakeVerdict(1));
  };
  EXPECT_EQ(sink->ReadRun({.name = "run"}, write, write), absl::OkStatus());
  EXPECT_EQ(Read(*sink, "run").size(), 2);
}

TEST_F(SqliteSinkTest, CompleteOnceClosedWithEveryVerdict) {
  const auto sink = OpenSqliteSink("", SinkAccess::kWrite).value();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  EXPECT_FALSE(sink->ListRuns()->at(0).complete);
  v1::Account account;
  ASSERT_EQ(sink->CloseClient(client, account), absl::OkStatus());
  EXPECT_TRUE(sink->ListRuns()->at(0).complete);
  account.set_captured(1);
  ASSERT_EQ(sink->CloseClient(client, account), absl::OkStatus());
  EXPECT_FALSE(sink->ListRuns()->at(0).complete);
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0)), absl::OkStatus());
  EXPECT_TRUE(sink->ListRuns()->at(0).complete);
}

TEST_F(SqliteSinkTest, RunsKeepTheirFirstDescriptionAndTheirClients) {
  const auto sink = Open();
  EXPECT_TRUE(absl::IsNotFound(sink->FindRun("").status()));
  EXPECT_TRUE(absl::IsNotFound(sink->OpenClient({.name = "one"}, {.id = "a"}).status()));
  ASSERT_TRUE(sink->OpenRun({.name = "one", .command = "first"}).ok());
  EXPECT_EQ(sink->OpenRun({.name = "one", .command = "second"})->command, "first");
  Join(*sink, "two", "a");
  EXPECT_EQ(sink->FindRun("")->name, "two");
  EXPECT_TRUE(absl::IsAlreadyExists(sink->OpenClient({.name = "one"}, {.id = "a"}).status()));
}

TEST_F(SqliteSinkTest, FailedBatchStoresNothing) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  v1::Verdict verdict = MakeVerdict(0);
  std::vector<Sink::Entry> entries = {{client, &verdict}, {client + 1, &verdict}};
  EXPECT_TRUE(absl::IsNotFound(sink->Append(entries)));
  EXPECT_TRUE(Read(*sink, "run").empty());
}

TEST_F(SqliteSinkTest, WritersMayCreateOneFileAtOnce) {
  constexpr int kWriters = 8;
  std::latch start(kWriters);
  std::vector<std::jthread> writers(kWriters);
  for (int i = 0; i < kWriters; ++i) {
    writers[i] = std::jthread([&, i] {
      start.arrive_and_wait();
      const auto sink = Open();
      EXPECT_EQ(AppendOne(*sink, Join(*sink, "run", absl::StrCat(i)), MakeVerdict(0)),
                absl::OkStatus());
    });
  }
  writers.clear();
  EXPECT_EQ(Read(*Open(SinkAccess::kRead), "run").size(), kWriters);
}

TEST_F(SqliteSinkTest, ReadingChangesNothing) {
  Join(*Open(), "run", "a");
  const auto before = Files();
  EXPECT_FALSE(Open(SinkAccess::kRead)->OpenRun({.name = "other"}).ok());
  EXPECT_TRUE(Files() == before);
}

TEST_F(SqliteSinkTest, CountsWarnings) {
  const auto sink = Open();
  v1::Verdict verdict = MakeVerdict(0);
  verdict.set_status(v1::STATUS_WARN);
  ASSERT_EQ(AppendOne(*sink, Join(*sink, "run", "a"), verdict), absl::OkStatus());
  EXPECT_EQ(sink->ListRuns().value().at(0).warned, 1);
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
  EXPECT_THAT(Refusal("postgresql://user:secret@judge.test/db"),
              testing::AllOf(HasSubstr("not supported"), testing::Not(HasSubstr("secret"))));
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
