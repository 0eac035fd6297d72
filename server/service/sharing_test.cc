// How streams share a server's workers and memory, and how they leave it.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/wire/limits.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/service/rota.h"
#include "server/service/telemetry.h"
#include "server/service/test_util/fingerprint.h"
#include "server/service/test_util/front_end.h"
#include "server/service/test_util/waiting.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr BlobLimits kSmall = {.memory_bytes = 16 * kMiB, .patience = absl::Milliseconds(200)};

std::string Bytes(uint64_t size, int seed = 0) {
  std::string bytes = absl::StrCat(seed);
  bytes.resize(size, 'x');
  return bytes;
}

v1::JudgeRequest Calls(int count, std::string_view op, int first = 0) {
  v1::JudgeRequest request;
  for (int i = 0; i < count; ++i) AddCall(request, first + i, op);
  return request;
}

// The first bytes of a blob of this size.
v1::JudgeRequest StartOfBlob(uint64_t size) {
  v1::JudgeRequest request;
  AddChunk(request, Bytes(size));
  request.mutable_chunks(0)->set_data("0");
  return request;
}

bool Passes(RawClient& client, uint64_t sequence, const std::string& bytes) {
  client.SendCall(sequence, bytes);
  const std::vector<v1::Verdict> verdicts = client.Receive(1);
  return verdicts.size() == 1 && verdicts[0].reason() == Fingerprint(bytes);
}

bool Holds(uint64_t bytes) {
  return Eventually([&] { return std::cmp_greater_equal(Counted().held_bytes.load(), bytes); });
}

class SharingTest : public testing::Test {
  void TearDown() override {
    EXPECT_EQ(Counted().held_bytes, 0);
    EXPECT_EQ(Counted().queued_calls, 0);
    EXPECT_EQ(Counted().busy_workers, 0);
  }
};

// How many of 4,000 slow calls of the owner "greedy" go before the last of 200 quick ones, each in
// a batch of its own, that came later. Turns by batches or by streams would make it all of them.
int64_t SlowCallsAhead(int greedy_streams, const std::string& modest_owner) {
  FrontEnd server;
  const Latch latch;
  RawClient blocker = server.Connect("blocker");
  blocker.Send(Calls(1, latch.op()));
  EXPECT_TRUE(Eventually([] { return Counted().busy_workers == 1; }));
  std::deque<RawClient> greedy;
  for (int i = 0; i < greedy_streams; ++i) {
    greedy.emplace_back(server.channel(), "greedy").Send(Calls(4000 / greedy_streams, "slow"));
  }
  RawClient modest = server.Connect(modest_owner);
  for (int i = 0; i < 200; ++i) modest.Send(Calls(1, "count", i));
  EXPECT_TRUE(Eventually([] { return Counted().queued_calls == 4200; }));
  latch.Open();
  return std::stoll(modest.Receive(200).at(199).reason()) - 201;
}

TEST_F(SharingTest, OwnersShareTheWorkersByTimeNotByStreamsOrBatches) {
  EXPECT_LT(SlowCallsAhead(100, "modest"), 2000);
}

TEST_F(SharingTest, AnOwnersStreamsShareItsTime) { EXPECT_LT(SlowCallsAhead(1, "greedy"), 2000); }

TEST(RotaTest, EvensOutTimeAndGivesALatecomerNoCredit) {
  struct Member {
    TimeUsed used;
    double turn;
    double had = 0;
  };
  std::mt19937 random(1);
  std::vector<Member> members = {{.turn = 0.01}, {.turn = 1}, {.turn = 0.3}, {.turn = 0.1}};
  Rota<Member> rota;
  TimeUsed::Time now{};
  for (size_t joined = 1; joined <= members.size(); ++joined) {
    rota.Join(members[joined - 1], now);
    for (Member& member : members) member.had = 0;
    for (const TimeUsed::Time end = now + TimeUsed::Time(120); now < end;) {
      Member& next = rota.Next(now);
      const double turn = std::uniform_real_distribution(0.0, next.turn)(random);
      next.used.Begin(now);
      now += TimeUsed::Time(turn);
      next.used.End(now);
      next.had += turn;
    }
    for (size_t i = 0; i < joined; ++i) EXPECT_NEAR(members[i].had, 120.0 / joined, 2);
  }
}

TEST_F(SharingTest, AnOwnersStreamsAreLimited) {
  FrontEnd server({.max_streams = 2});
  const RawClient first = server.Connect();
  std::optional<RawClient> second(std::in_place, server.channel(), "a");
  const grpc::Status refusal = server.Connect().Finish();
  EXPECT_EQ(refusal.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(refusal.error_message(), HasSubstr("--max-streams"));
  EXPECT_TRUE(server.Connect("b").welcomed());
  second.reset();
  EXPECT_TRUE(Eventually([&] { return server.Connect().welcomed(); }));
}

TEST_F(SharingTest, ALoneStreamMayTakeThreeQuartersForOneCallAndNoMore) {
  FrontEnd server(kSmall);
  RawClient client = server.Connect();
  ASSERT_EQ(client.welcome().max_call_bytes(), 12 * kMiB);
  EXPECT_TRUE(Passes(client, 0, Bytes(12 * kMiB - WindowCharge(0))));
  RawClient other = server.Connect();
  other.Send(StartOfBlob(12 * kMiB));
  EXPECT_THAT(other.Finish().error_message(), HasSubstr("overran"));
}

TEST_F(SharingTest, AnIdleStreamGivesUpItsMemory) {
  FrontEnd server(kSmall);
  RawClient idle = server.Connect();
  ASSERT_TRUE(Passes(idle, 0, Bytes(10 * kMiB)));
  RawClient other = server.Connect("b");
  EXPECT_TRUE(Passes(other, 0, Bytes(10 * kMiB)));
  const grpc::Status status = idle.Finish();
  EXPECT_EQ(status.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(status.error_message(), HasSubstr("--memory"));
}

TEST_F(SharingTest, AnOwnerThatWantsAllLeavesRoomForOthers) {
  FrontEnd server({.memory_bytes = 16 * kMiB, .patience = absl::Hours(1)});
  std::deque<RawClient> greedy;
  for (int i = 0; i < 40; ++i) {
    greedy.emplace_back(server.channel(), "greedy").Send(StartOfBlob(kMiB - WindowCharge(0)));
  }
  ASSERT_TRUE(Holds(14 * kMiB));
  RawClient modest = server.Connect("modest");
  EXPECT_TRUE(Passes(modest, 0, Bytes(kMiB)));
}

TEST_F(SharingTest, AClientThatStopsInMidBlobHoldsNobodyUp) {
  FrontEnd server(kSmall);
  RawClient stalled = server.Connect();
  stalled.Send(StartOfBlob(11 * kMiB));
  ASSERT_TRUE(Holds(11 * kMiB));
  RawClient other = server.Connect("b");
  EXPECT_TRUE(Passes(other, 0, Bytes(11 * kMiB)));
  EXPECT_EQ(stalled.Finish().error_code(), grpc::UNAVAILABLE);
}

TEST_F(SharingTest, AClientThatNeverReadsIsNoLongerReadAndHoldsNobodyUp) {
  FrontEnd server(kSmall);
  RawClient deaf = server.Connect();
  ASSERT_TRUE(Passes(deaf, 0, Bytes(11 * kMiB)));
  // Their verdicts are far more than gRPC's buffers hold.
  constexpr int kRequests = 100;
  const int64_t calls_before = Counted().calls;
  std::atomic<int> sent = 0;
  std::jthread sender([&] {
    for (; sent < kRequests; ++sent) {
      v1::JudgeRequest request = Calls(1000, "add", 1 + sent * 1000);
      for (v1::Call& call : *request.mutable_calls()) call.set_unreadable(Bytes(4000));
      if (!deaf.Send(request)) break;
    }
  });
  // How many more the server takes depends on how far gRPC has grown those buffers.
  EXPECT_TRUE(Eventually([&] { return Counted().calls - calls_before > 8192; }));
  RawClient other = server.Connect("b");
  EXPECT_TRUE(Passes(other, 0, Bytes(11 * kMiB)));
  sender.join();
  EXPECT_LT(sent, kRequests);
}

TEST_F(SharingTest, AClientThatVanishesFreesWhatItHeld) {
  FrontEnd server({.memory_bytes = 16 * kMiB, .patience = absl::Hours(1)});
  {
    RawClient busy = server.Connect();
    busy.SendCall(0, "x", "hang");
    busy.Send(Calls(10, "add", 1));
    RawClient uploading = server.Connect();
    uploading.Send(StartOfBlob(11 * kMiB));
    ASSERT_TRUE(Holds(11 * kMiB));
    RawClient waiting = server.Connect();
    waiting.Send(StartOfBlob(11 * kMiB));
    ASSERT_TRUE(Eventually([] { return Counted().queued_calls == 10; }));
  }
  EXPECT_TRUE(Eventually([] { return Counted().held_bytes == 0 && Counted().queued_calls == 0; }));
}

// Like the agent: sends the blobs one by one, and starts again whenever the stream is recalled.
void JudgeUntilAnswered(FrontEnd& server, const std::string& owner,
                        const std::vector<std::string>& blobs, std::optional<RawClient>& client) {
  while (true) {
    client.emplace(server.channel(), owner);
    v1::JudgeRequest call = Calls(1, "add");
    std::string expected;
    for (const std::string& bytes : blobs) {
      v1::JudgeRequest request;
      AddChunk(request, bytes);
      client->Send(request);
      *call.mutable_calls(0)->add_blobs() = BlobOf(bytes);
      expected += Fingerprint(bytes);
    }
    client->Send(call);
    if (const std::vector<v1::Verdict> verdicts = client->Receive(1); !verdicts.empty()) {
      EXPECT_EQ(verdicts[0].reason(), expected);
      return;
    }
    ASSERT_EQ(client->Finish().error_code(), grpc::UNAVAILABLE);
  }
}

// Each stream stays open after its one call, as a sampled rank's does.
void ExpectAllJudgedWithin(uint64_t memory, int streams, int owners, uint64_t max_blob_bytes) {
  FrontEnd server({.memory_bytes = memory});
  std::vector<std::optional<RawClient>> clients(streams);
  int64_t most_held = 0;
  {
    const std::jthread watcher([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        most_held = std::max<int64_t>(most_held, Counted().held_bytes);
      }
    });
    constexpr int kThreads = 16;
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int first = 0; first < kThreads; ++first) {
      threads.emplace_back([&, first] {
        std::mt19937 random(first);
        for (int i = first; i < streams; i += kThreads) {
          const auto blob = [&](int seed) { return Bytes(1 + random() % max_blob_bytes, seed); };
          JudgeUntilAnswered(server, absl::StrCat(i % owners), {blob(1), blob(2), blob(3)},
                             clients[i]);
        }
      });
    }
  }
  EXPECT_LE(most_held, memory);
  EXPECT_GT(most_held, memory / 2);
}

TEST_F(SharingTest, CallsThatEachNeedMuchOfTheMemoryDoNotDeadlock) {
  ExpectAllJudgedWithin(2 * kMiB, 64, 3, kMiB * 45 / 100);
}

TEST_F(SharingTest, AThousandRanksOfOneOwnerAreAllJudged) {
  ExpectAllJudgedWithin(16 * kMiB, 1024, 1, 16 << 10);
}

TEST_F(SharingTest, WindowsShrinkAsStreamsComeAndAnOwnersCrowdIsItsOwn) {
  Budget budget({.memory_bytes = (64 << 10) * kMiB});
  std::vector<std::unique_ptr<Budget::Lease>> crowd;
  crowd.reserve(1024);
  for (int i = 0; i < 1024; ++i) crowd.push_back(*budget.Admit("crowd"));
  EXPECT_EQ(crowd.front()->window_bytes(), 1024 * kMiB);
  EXPECT_EQ(crowd.back()->window_bytes(), 32 * kMiB);
  EXPECT_EQ((*budget.Admit("lone"))->window_bytes(), 1024 * kMiB);
}

TEST_F(SharingTest, DrainingAnswersTheCallsInHandAndTakesNoOthers) {
  FrontEnd server;
  const Latch latch;
  RawClient client = server.Connect();
  const int64_t calls_before = Counted().calls;
  client.Send(Calls(500, latch.op()));
  ASSERT_TRUE(Eventually([] { return Counted().busy_workers == 1; }));
  RawClient quiet = server.Connect();
  quiet.Send(Calls(500, "add"));
  ASSERT_TRUE(Eventually([&] { return Counted().calls - calls_before == 1000; }));
  server.Drain();
  client.Send(Calls(10, "add", 500));
  latch.Open();
  for (RawClient* each : {&client, &quiet}) {
    EXPECT_EQ(each->Receive(510).size(), 500);
    EXPECT_EQ(each->Finish().error_code(), grpc::UNAVAILABLE);
  }
}

TEST_F(SharingTest, DrainingEndsIdleWaitingAndNewStreams) {
  FrontEnd server({.memory_bytes = 16 * kMiB, .patience = absl::Hours(1)});
  RawClient idle = server.Connect();
  RawClient uploading = server.Connect();
  uploading.Send(StartOfBlob(11 * kMiB));
  ASSERT_TRUE(Holds(11 * kMiB));
  RawClient waiting = server.Connect();
  waiting.Send(StartOfBlob(11 * kMiB));
  server.Drain();
  RawClient late = server.Connect();
  EXPECT_FALSE(late.welcomed());
  for (RawClient* client : {&idle, &uploading, &waiting, &late}) {
    const grpc::Status status = client->Finish();
    EXPECT_EQ(status.error_code(), grpc::UNAVAILABLE);
    EXPECT_THAT(status.error_message(), HasSubstr("shutting down"));
  }
}

}  // namespace
}  // namespace opjudge
