#include <algorithm>
#include <latch>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "server/sink/evidence.h"
#include "server/sink/suite.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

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

TEST_F(SinkTest, KeepsTheFirstVerdictOfEachCallExactly) {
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

TEST_F(SinkTest, ACallThatComesAgainGetsItsStoredVerdict) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0, v1::STATUS_FAIL)), absl::OkStatus());
  v1::Verdict again = MakeVerdict(0, v1::STATUS_SKIP);
  Sink::Entry entry{client, &again};
  ASSERT_EQ(sink->Append({&entry, 1}), absl::OkStatus());
  EXPECT_FALSE(entry.is_new);
  EXPECT_EQ(again.status(), v1::STATUS_FAIL);
}

TEST_F(SinkTest, EachOwnerHasNamesOfItsOwn) {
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

TEST_F(SinkTest, AReaderHoldsNoWriterUp) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0)), absl::OkStatus());
  const auto write = [&](const Client&, const auto&) {
    return AppendOne(*sink, client, MakeVerdict(1));
  };
  EXPECT_EQ(sink->ReadRun({.name = "run"}, write, write), absl::OkStatus());
  EXPECT_EQ(Read(*sink, "run").size(), 2);
}

TEST_F(SinkTest, CompleteOnceClosedWithEveryVerdict) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0)), absl::OkStatus());
  EXPECT_FALSE(sink->ListRuns()->at(0).complete);
  v1::Account account;
  account.set_captured(2);
  ASSERT_EQ(sink->CloseClient(client, account), absl::OkStatus());
  EXPECT_FALSE(sink->ListRuns()->at(0).complete);
  ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(1)), absl::OkStatus());
  EXPECT_TRUE(sink->ListRuns()->at(0).complete);
}

TEST_F(SinkTest, AListedRunIsAsCompleteAsItsSummary) {
  struct Case {
    bool has_verdict;
    v1::TallyKind kind;
    uint64_t count;
    bool complete;
  };
  const auto sink = Open();
  std::vector<bool> expected;
  for (const auto& [has_verdict, kind, count, complete] :
       {Case{true, v1::TALLY_KIND_FILTER_MATCH, 0, false},
        Case{true, v1::TALLY_KIND_FILTER_MATCH, 1, true},
        Case{true, v1::TALLY_KIND_REPLACEMENT_LOST, 1, false},
        Case{false, v1::TALLY_KIND_NO_OVERFLOW, 1, true},
        Case{false, v1::TALLY_KIND_FILTERED, 1, false}}) {
    const std::string name = absl::StrCat(expected.size());
    const Sink::ClientKey client = Join(*sink, name, name);
    if (has_verdict) {
      ASSERT_EQ(AppendOne(*sink, client, MakeVerdict(0)), absl::OkStatus());
    }
    v1::Account account;
    v1::Tally& tally = *account.add_tallies();
    tally.set_kind(kind);
    tally.set_count(count);
    ASSERT_EQ(sink->CloseClient(client, account), absl::OkStatus());
    expected.push_back(complete);
  }
  const std::vector<RunTotals> runs = sink->ListRuns().value();
  std::vector<bool> listed(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) listed[i] = runs[i].complete;
  EXPECT_EQ(listed, expected);
}

TEST_F(SinkTest, RunsKeepTheirFirstDescriptionAndTheirClients) {
  const auto sink = Open();
  EXPECT_TRUE(absl::IsNotFound(sink->FindRun("").status()));
  EXPECT_TRUE(absl::IsNotFound(sink->OpenClient({.name = "one"}, {.id = "a"}).status()));
  ASSERT_TRUE(sink->OpenRun({.name = "one", .command = "first"}).ok());
  EXPECT_EQ(sink->OpenRun({.name = "one", .command = "second"})->command, "first");
  Join(*sink, "two", "a");
  EXPECT_EQ(sink->FindRun("")->name, "two");
  EXPECT_TRUE(absl::IsAlreadyExists(sink->OpenClient({.name = "one"}, {.id = "a"}).status()));
}

TEST_F(SinkTest, FailedBatchStoresNothing) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  v1::Verdict verdict = MakeVerdict(0);
  std::vector<Sink::Entry> entries = {{client, &verdict}, {client + 1, &verdict}};
  EXPECT_TRUE(absl::IsNotFound(sink->Append(entries)));
  EXPECT_TRUE(Read(*sink, "run").empty());
}

TEST_F(SinkTest, WritersMayCreateOneDatabaseAtOnce) {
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

TEST_F(SinkTest, CountsWarnings) {
  const auto sink = Open();
  v1::Verdict verdict = MakeVerdict(0);
  verdict.set_status(v1::STATUS_WARN);
  ASSERT_EQ(AppendOne(*sink, Join(*sink, "run", "a"), verdict), absl::OkStatus());
  EXPECT_EQ(sink->ListRuns().value().at(0).warned, 1);
}

TEST_F(SinkTest, TextMayHoldAnyByte) {
  const std::string text("a\0\xff'\\?1$1", 9);
  const auto sink = Open();
  const opjudge::Run run = sink->OpenRun({text, text, text, text}).value();
  ASSERT_TRUE(sink->OpenClient(run, {text, text}).ok());
  EXPECT_EQ(sink->FindRun(text)->command, text);
  EXPECT_TRUE(absl::IsNotFound(sink->FindRun("a").status()));
  const auto check = [&](const Client& client, const auto&) {
    return absl::CancelledError(client.id + client.host);
  };
  EXPECT_EQ(sink->ReadRun(run, check, check).message(), text + text);
}

TEST_F(SinkTest, WritersOfTheSameCallsAgreeAndCountEachOnce) {
  constexpr int kClients = 6;
  constexpr int kCalls = 40;
  std::vector<Contents> heard(3);
  std::vector<std::jthread> writers(heard.size());
  for (size_t writer = 0; writer < heard.size(); ++writer) {
    writers[writer] = std::jthread([&, writer] {
      const auto sink = Open();
      std::mt19937 random(writer);
      std::map<Sink::ClientKey, std::string> ids;
      for (int i = 0; i < kClients; ++i) {
        ids[Join(*sink, absl::StrCat("run", i % 2), absl::StrCat(i))] = absl::StrCat(i);
      }
      for (int call = 0; call < kCalls; ++call) {
        std::vector verdicts(kClients, MakeVerdict(call, static_cast<v1::Status>(writer + 1)));
        std::vector<Sink::Entry> entries;
        entries.reserve(kClients);
        for (const auto& [key, id] : ids) entries.push_back({key, &verdicts[entries.size()]});
        std::ranges::shuffle(entries, random);
        ASSERT_EQ(sink->Append(entries), absl::OkStatus());
        for (const Sink::Entry& entry : entries) {
          heard[writer][{ids[entry.client], call}] = entry.verdict->SerializeAsString();
        }
      }
    });
  }
  writers.clear();
  const auto sink = Open();
  Contents stored = Read(*sink, "run0");
  stored.merge(Read(*sink, "run1"));
  for (const Contents& contents : heard) EXPECT_TRUE(contents == stored);
  const std::vector<RunTotals> runs = sink->ListRuns().value();
  for (const RunTotals& run : runs) {
    EXPECT_EQ(run.passed + run.warned + run.failed + run.skipped, kCalls * kClients / 2);
  }
}

TEST_F(SinkTest, KeepsEvidenceOnceWithinItsLimitAndForItsOwner) {
  const auto sink = Open();
  const Sink::ClientKey client = Join(*sink, "run", "a");
  std::string data(2 * kEvidencePieceBytes + 5, '\0');
  std::ranges::generate(data, std::mt19937(1));
  v1::Evidence evidence;
  for (const int call : {0, 0, 1}) {
    const v1::Verdict failure = MakeVerdict(call, v1::STATUS_FAIL);
    EXPECT_EQ(sink->KeepEvidence(client, failure, {evidence, data}, data.size()).value(),
              call == 0);
    ASSERT_EQ(AppendOne(*sink, client, failure), absl::OkStatus());
  }
  const auto stock = sink->CountEvidence(client, MakeVerdict(1, v1::STATUS_FAIL)).value();
  EXPECT_THAT(stock, testing::FieldsAre(data.size(), 1, 1, false));

  std::string read;
  const auto keep = [&](std::string_view piece) {
    read += piece;
    return absl::OkStatus();
  };
  EXPECT_EQ(sink->ReadEvidence("a-0", evidence, keep), absl::OkStatus());
  EXPECT_TRUE(read == data);
  EXPECT_THAT(sink->ReadEvidence("a-1", evidence, keep).message(), HasSubstr("use a-0"));
  EXPECT_EQ(sink->ReadEvidenceFor({.name = "red"}, "a-0", evidence, keep), NoSuchCall("a-0"));

  ASSERT_EQ(sink->CloseClient(client, {}), absl::OkStatus());
  EXPECT_GE(sink->UsedBytes().value(), data.size());
  ASSERT_TRUE(sink->DeleteRun(sink->ListActivity()->front()).value());
  ASSERT_EQ(sink->FreeDeletedRuns(), absl::OkStatus());
  EXPECT_LT(sink->UsedBytes().value(), kEvidencePieceBytes);
  EXPECT_FALSE(sink->KeepEvidence(client, MakeVerdict(2), {evidence, "x"}, 100).value());
}

}  // namespace
}  // namespace opjudge
