// An agent and a server together, between a fake capture and fake workers.
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/transport/agent.h"
#include "client/transport/test_util/fake_capture.h"
#include "common/tls/authority.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/service/server.h"
#include "server/service/test_util/fingerprint.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t kMiB = uint64_t{1} << 20;

// Bytes that differ from seed to seed and from chunk to chunk.
std::string Bytes(uint64_t size, uint64_t seed) {
  std::string bytes(size, '\0');
  for (uint64_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251 + (seed >> (i % 4 * 8)));
  return bytes;
}

TlsOptions NewTlsFolder() {
  TlsOptions tls{.folder = testing::TempDir() + "/" + RandomId()};
  EXPECT_TRUE(InitTlsFolder(tls.folder, {"127.0.0.1"}).ok());
  return tls;
}

class PipelineTest : public testing::Test, public Observer {
 protected:
  absl::Status OnVerdicts(std::string_view client,
                          std::span<const v1::Verdict* const> verdicts) override {
    std::lock_guard lock(mutex_);
    std::vector<v1::Verdict>& all = verdicts_[std::string(client)];
    for (const v1::Verdict* verdict : verdicts) {
      EXPECT_EQ(verdict->origin().sequence(), first_sequence_ + all.size());
      all.push_back(*verdict);
    }
    return observer_error_;
  }

  void OnEnd(const v1::Account&, const absl::Status& status) override {
    std::lock_guard lock(mutex_);
    ended_.Update(status);
  }

  void OnNotice(std::string_view line) override {
    std::lock_guard lock(mutex_);
    notices_.emplace_back(line);
  }

  void AwaitNotices(size_t count) {
    for (std::unique_lock lock(mutex_); notices_.size() < count; lock.lock()) {
      lock.unlock();
      absl::SleepFor(absl::Milliseconds(20));
    }
  }

  void Listen() {
    server_ = Server::Listen(options_, *sink_, address_, *gate_).value();
    address_ = absl::StrCat("127.0.0.1:", server_->port());
  }

  void StartAgent(bool embedded) {
    if (embedded) {
      server_ = Server::Embed(options_, *sink_).value();
      connection_ = Connection::Embedded(
          server_->Connect(), [this](auto memory) { return server_->Share(std::move(memory)); });
    } else {
      Listen();
      connection_ = Connection::Remote(address_, tls_).value();
    }
    session_.run = OpenRun(*connection_).value();
    agent_.emplace(session_, *connection_, *this);
  }

  static absl::StatusOr<std::string> OpenRun(const Connection& connection,
                                             const std::string& standard = "calibrated") {
    v1::OpenRunRequest request;
    request.set_standard(standard);
    return connection.OpenRun(request);
  }

  // Returns why verdicts are missing, if any are.
  std::string Drain() {
    agent_->EndIntake();
    EXPECT_TRUE(agent_->AwaitDrained(absl::Seconds(40)));
    return std::string(ended_.message());
  }

  RunTotals Stored() { return sink_->ListRuns().value().at(0); }

  Server::Options options_{
      .pool = {.program = "server/service/test_util/fake_worker", .workers = 2}};
  SessionOptions session_;
  absl::Status observer_error_;
  std::atomic<uint64_t> first_sequence_ = 0;

  std::mutex mutex_;
  std::map<std::string, std::vector<v1::Verdict>> verdicts_;
  absl::Status ended_;
  std::vector<std::string> notices_;

  const TlsOptions tls_ = NewTlsFolder();
  const std::unique_ptr<Gate> gate_ = Gate::Open(tls_).value();
  std::string address_ = "127.0.0.1:0";
  std::unique_ptr<Sink> sink_ = OpenSqliteSink("", SinkAccess::kWrite).value();
  std::unique_ptr<Server> server_;
  std::optional<Connection> connection_;
  std::optional<Agent> agent_;
};

class EitherServerTest : public PipelineTest, public testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(, EitherServerTest, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "Embedded" : "Remote"; });

TEST_P(EitherServerTest, EachProcessGetsItsOwnVerdictsInOrder) {
  StartAgent(GetParam());
  FakeCapture first(agent_->name());
  FakeCapture second(agent_->name());
  constexpr int kCalls = 10'000;
  for (int i = 0; i < kCalls; ++i) {
    first.Call("add", {Bytes(16, i)});
    second.Call("add", {Bytes(24, i)});
  }
  ASSERT_EQ(Drain(), "");
  for (int i = 0; i < kCalls; ++i) {
    ASSERT_EQ(verdicts_[first.id()].at(i).reason(), Fingerprint(Bytes(16, i)));
    ASSERT_EQ(verdicts_[second.id()].at(i).reason(), Fingerprint(Bytes(24, i)));
  }
  EXPECT_EQ(first.ledger().settled(), kCalls);
  EXPECT_EQ(Stored().passed, 2 * kCalls);
  EXPECT_TRUE(Stored().complete);
}

TEST_P(EitherServerTest, BlobsOfAnySizeArriveWhole) {
  options_.limits.window_bytes = 3 * kMiB;
  StartAgent(GetParam());
  FakeCapture capture(agent_->name());
  const std::vector<uint64_t> sizes = {0, 1, kMiB - 1, kMiB, 5 * kMiB + 1, 7, 2 * kMiB};
  for (const uint64_t size : sizes) capture.Call("add", {Bytes(size, 1), Bytes(size, 2)});
  ASSERT_EQ(Drain(), "");
  for (size_t i = 0; i < sizes.size(); ++i) {
    EXPECT_EQ(verdicts_[capture.id()].at(i).reason(),
              Fingerprint(Bytes(sizes[i], 1)) + Fingerprint(Bytes(sizes[i], 2)));
  }
}

TEST_P(EitherServerTest, ACallThatCannotBeJudgedIsSkippedAndHarmsNoOther) {
  options_.limits = {.window_bytes = kMiB, .max_call_bytes = 2 * kMiB};
  options_.pool.call_timeout = absl::Seconds(1);
  StartAgent(GetParam());
  FakeCapture capture(agent_->name());
  capture.Call("add");
  capture.Call("crash");
  capture.Call("hang");
  capture.Call("add", {Bytes(3 * kMiB, 0)});
  capture.Call("add", {"abc"}, v1::DTYPE_FLOAT32);
  capture.Call("add");
  ASSERT_EQ(Drain(), "");
  const std::vector<v1::Verdict>& verdicts = verdicts_[capture.id()];
  ASSERT_EQ(verdicts.size(), 6);
  EXPECT_EQ(verdicts[1].cause(), v1::CAUSE_WORKER_DIED);
  EXPECT_THAT(verdicts[1].reason(), HasSubstr("SIGSEGV"));
  EXPECT_EQ(verdicts[2].cause(), v1::CAUSE_TIME_OUT);
  EXPECT_EQ(verdicts[3].cause(), v1::CAUSE_RESOURCE_LIMIT);
  EXPECT_EQ(verdicts[4].cause(), v1::CAUSE_INVALID_CALL);
  EXPECT_EQ(Stored().passed, 2);
  EXPECT_EQ(Stored().skipped, 4);
}

TEST_P(EitherServerTest, AWorkerThatCannotStartEndsTheStreamAtOnce) {
  options_.pool.program = "/bin/false";
  StartAgent(GetParam());
  FakeCapture capture(agent_->name());
  capture.Call("add");
  capture.Flush();
  EXPECT_FALSE(capture.Await(1));
  EXPECT_THAT(capture.ledger().reason(), HasSubstr("/bin/false exited with status 1"));
  EXPECT_THAT(Drain(), HasSubstr("the worker did not start"));
  EXPECT_FALSE(Stored().complete);
}

TEST_P(EitherServerTest, AnObserversErrorReachesTheProcess) {
  observer_error_ = absl::UnavailableError("the disk is full");
  StartAgent(GetParam());
  FakeCapture capture(agent_->name());
  capture.Call("add");
  EXPECT_FALSE(capture.Await(1));
  EXPECT_EQ(capture.ledger().reason(), "the disk is full");
  EXPECT_EQ(Drain(), "the disk is full");
}

TEST_P(EitherServerTest, AbortDoesNotWaitForAWorker) {
  StartAgent(GetParam());
  FakeCapture capture(agent_->name());
  capture.Call("add");
  ASSERT_TRUE(capture.Await(1));
  capture.Call("hang");
  agent_->Abort();
  EXPECT_THAT(Drain(), HasSubstr("interrupted"));
}

TEST_F(PipelineTest, TheServerHoldsEqualTensorsOnce) {
  StartAgent(/*embedded=*/false);
  FakeCapture capture(agent_->name());
  for (const int seed : {1, 2, 1}) capture.Call("add", {Bytes(100'000, seed)});
  ASSERT_EQ(Drain(), "");
  const auto offset = [&](int call) {
    return verdicts_[capture.id()].at(call).outputs(0).shape(0);
  };
  EXPECT_NE(offset(0), offset(1));
  EXPECT_EQ(offset(0), offset(2));
}

TEST_F(PipelineTest, ASlowWorkerDoesNotFillTheServersMemory) {
  options_.limits.window_bytes = 4 * kMiB;
  StartAgent(/*embedded=*/false);
  FakeCapture capture(agent_->name());
  for (int i = 0; i < 200; ++i) capture.Call("slow", {Bytes(kMiB / 4, i)});
  ASSERT_EQ(Drain(), "");
  for (int i = 0; i < 200; ++i) {
    const v1::Verdict& verdict = verdicts_[capture.id()].at(i);
    EXPECT_EQ(verdict.reason(), Fingerprint(Bytes(kMiB / 4, i)));
    EXPECT_LE(verdict.outputs(0).shape(1), 4 * kMiB);
  }
}

TEST_F(PipelineTest, ARestartedServerGetsWhatHasNoVerdict) {
  StartAgent(/*embedded=*/false);
  FakeCapture capture(agent_->name());
  constexpr int kCalls = 600;
  for (int i = 0; i < kCalls; ++i) capture.Call("slow", {Bytes(1000, i % 50)});
  ASSERT_TRUE(capture.Await(1));
  server_.reset();
  ASSERT_LT(capture.ledger().settled(), kCalls);
  Listen();
  ASSERT_EQ(Drain(), "");
  for (int i = 0; i < kCalls; ++i) {
    ASSERT_EQ(verdicts_[capture.id()].at(i).reason(), Fingerprint(Bytes(1000, i % 50)));
  }
  EXPECT_EQ(Stored().passed, kCalls);
  EXPECT_TRUE(Stored().complete);
}

TEST_F(PipelineTest, OutagesAtAnyMomentCostNoCallAndLeaveNothingOnTheDisk) {
  session_.folder = testing::TempDir() + "/" + RandomId();
  session_.max_spill_bytes = 8 * kMiB;
  StartAgent(/*embedded=*/false);
  FakeCapture capture(agent_->name());
  std::mt19937 random(3);
  uint64_t calls = 0;
  const auto train = [&] {
    for (const uint64_t end = calls + 1 + random() % 300; calls < end; ++calls) {
      capture.Call(calls % 9 == 0 ? "slow" : "add", {Bytes(2000, calls), Bytes(100, calls % 5)});
    }
  };
  for (int outage = 0; outage < 6; ++outage) {
    train();
    ASSERT_TRUE(capture.Await(random() % calls));
    server_.reset();
    train();
    while (capture.ledger().released() < calls) {
      capture.ledger().AwaitRelease(calls, std::chrono::milliseconds(100));
    }
    ASSERT_LT(capture.ledger().settled(), calls);
    ASSERT_GT(agent_->stored_bytes(), 0);
    Listen();
  }
  ASSERT_EQ(Drain(), "");
  for (uint64_t i = 0; i < calls; ++i) {
    ASSERT_EQ(verdicts_[capture.id()].at(i).reason(),
              Fingerprint(Bytes(2000, i)) + Fingerprint(Bytes(100, i % 5)));
  }
  EXPECT_EQ(Stored().passed, calls);
  EXPECT_TRUE(Stored().complete);
  EXPECT_TRUE(std::filesystem::is_empty(session_.folder));
}

TEST_F(PipelineTest, ASlowServerCausesNoSpill) {
  session_.folder = testing::TempDir() + "/" + RandomId();
  StartAgent(/*embedded=*/false);
  FakeCapture capture(agent_->name());
  for (int i = 0; i < 200; ++i) capture.Call("slow", {Bytes(1000, i)});
  ASSERT_EQ(Drain(), "");
  EXPECT_FALSE(std::filesystem::exists(session_.folder));
}

TEST_F(PipelineTest, ASpillThatWasDeletedIsReportedAndLaterCallsAreJudged) {
  session_.folder = testing::TempDir() + "/" + RandomId();
  StartAgent(/*embedded=*/false);
  server_.reset();
  FakeCapture capture(agent_->name());
  capture.Call("add");
  while (capture.ledger().released() < 1) {
    capture.ledger().AwaitRelease(1, std::chrono::milliseconds(100));
  }
  std::filesystem::remove_all(session_.folder);
  Listen();
  EXPECT_FALSE(capture.Await(1));
  first_sequence_ = 1;
  capture.Call("add");
  EXPECT_THAT(Drain(), HasSubstr("damaged or gone"));
  EXPECT_EQ(Stored().passed, 1);
  EXPECT_FALSE(Stored().complete);
}

TEST_F(PipelineTest, AServerThatStaysAwayReleasesTheProcess) {
  session_.patience = absl::Milliseconds(200);
  StartAgent(/*embedded=*/false);
  server_.reset();
  FakeCapture capture(agent_->name());
  capture.Call("add");
  capture.Flush();
  EXPECT_FALSE(capture.Await(1));
  EXPECT_THAT(Drain(), HasSubstr("gave up on the server"));
}

TEST_F(PipelineTest, ARunIsIncompleteWhileItsAgentMayHaveMoreProcesses) {
  session_.patience = absl::Milliseconds(200);
  StartAgent(/*embedded=*/false);
  FakeCapture(agent_->name()).Call("add");
  while (Stored().passed == 0) absl::SleepFor(absl::Milliseconds(20));
  server_.reset();
  FakeCapture second(agent_->name());
  second.Call("add");
  EXPECT_THAT(Drain(), HasSubstr("gave up on the server"));
  EXPECT_FALSE(Stored().complete);
}

TEST_F(PipelineTest, ARunThatTheServerHasLostIsOpenedAgain) {
  StartAgent(/*embedded=*/false);
  server_.reset();
  sink_ = OpenSqliteSink("", SinkAccess::kWrite).value();
  Listen();
  FakeCapture capture(agent_->name());
  capture.Call("add");
  ASSERT_EQ(Drain(), "");
  EXPECT_EQ(Stored().run.name, session_.run);
  EXPECT_EQ(Stored().passed, 1);
  EXPECT_TRUE(Stored().complete);
}

TEST_F(PipelineTest, AnOutageAndAnUnusableSpillAreToldOnce) {
  session_.folder = "/dev/null/spill";
  StartAgent(/*embedded=*/false);
  server_.reset();
  FakeCapture first(agent_->name());
  FakeCapture second(agent_->name());
  first.Call("add");
  second.Call("add");
  AwaitNotices(2);
  Listen();
  ASSERT_EQ(Drain(), "");
  EXPECT_THAT(notices_, ElementsAre(HasSubstr("cannot write /dev/null/spill"), HasSubstr(address_),
                                    "the server takes calls again"));
}

TEST_F(PipelineTest, RefusesForeignClientsAndWrongHostNames) {
  Listen();
  const TlsOptions foreign = NewTlsFolder();
  std::filesystem::copy(tls_.folder + "/ca.crt", foreign.folder + "/ca.crt",
                        std::filesystem::copy_options::overwrite_existing);
  const std::string other_name = absl::StrCat("localhost:", server_->port());
  EXPECT_FALSE(OpenRun(*Connection::Remote(address_, foreign)).ok());
  EXPECT_FALSE(OpenRun(*Connection::Remote(other_name, tls_)).ok());
  EXPECT_TRUE(sink_->ListRuns()->empty());
}

TEST_F(PipelineTest, RefusesAnUnknownStandard) {
  StartAgent(/*embedded=*/true);
  EXPECT_THAT(OpenRun(*connection_, "lenient").status().message(), HasSubstr("'lenient'"));
}

}  // namespace
}  // namespace opjudge
