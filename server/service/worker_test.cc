#include "server/service/worker.h"

#include <signal.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/ledger.h"
#include "common/random_id.h"
#include "gtest/gtest.h"
#include "server/service/host_limits.h"
#include "server/service/memory_claim.h"
#include "server/service/telemetry.h"
#include "server/service/test_util/waiting.h"
#include "server/service/worker_memory.h"

namespace opjudge {
namespace {

using std::filesystem::path;

// Room for one hoard of the fake worker, and not for two.
constexpr uint64_t kCeilingBytes = uint64_t{240} << 20;

path NewFolder() {
  const path folder = path(testing::TempDir()) / RandomId();
  std::filesystem::create_directory(folder);
  return folder;
}

// An operator whose worker is killed this many times.
std::string Killed(int times) {
  const path folder = NewFolder();
  for (int i = 0; i < times; ++i) std::ofstream(folder / absl::StrCat(i)) << i;
  return "killed:" + folder.string();
}

std::shared_ptr<WorkerStock> NewStock(uint64_t ceiling_bytes = UINT64_MAX) {
  return std::make_shared<WorkerStock>(
      WorkerProcess::Options{.program = "server/service/test_util/fake_worker",
                             .memory_bytes = kMinWorkerMemory,
                             .ceiling_bytes = ceiling_bytes},
      1);
}

class WorkerTest : public testing::Test {
 protected:
  std::shared_ptr<WorkContext> Open(const std::string& owner = "") {
    auto context = std::make_shared<WorkContext>();
    context->id = ++streams_;
    context->owner = owner;
    context->memory = SharedMemory::Create(Ledger::kBytes);
    return context;
  }

  static Batch BatchOf(const std::vector<std::string>& ops) {
    Batch batch{.arena = std::make_shared<Arena>()};
    for (const std::string& op : ops) {
      batch.calls.push_back(Arena::Create<v1::Call>(batch.arena.get()));
      batch.calls.back()->mutable_origin()->set_op(op);
    }
    return batch;
  }

  std::vector<v1::Cause> Causes(const std::vector<std::string>& ops,
                                absl::Duration timeout = absl::Minutes(1)) {
    Batch batch = BatchOf(ops);
    EXPECT_TRUE(Worker({stock_, timeout}, {}).Judge(Open(), batch).ok());
    std::vector<v1::Cause> causes;
    causes.reserve(ops.size());
    for (const v1::Verdict* verdict : batch.verdicts) causes.push_back(verdict->cause());
    return causes;
  }

  pid_t ProcessFor(const std::shared_ptr<WorkContext>& context) {
    Batch batch = BatchOf({"add"});
    EXPECT_TRUE(worker_.Judge(context, batch).ok());
    return static_cast<pid_t>(batch.verdicts.at(0)->outputs(0).shape(2));
  }

  int64_t Restarts() const { return Counted().worker_restarts - earlier_restarts_; }

  static constexpr v1::Cause kJudged = v1::CAUSE_UNSPECIFIED;

  const int64_t earlier_restarts_ = Counted().worker_restarts;
  uint64_t streams_ = 0;
  const std::shared_ptr<WorkerStock> stock_ = NewStock();
  const Worker worker_{{stock_, absl::Hours(1)}, {}};
};

TEST_F(WorkerTest, AFaultOfTheGpuCostsOneRestartAndNoVerdict) {
  const int64_t restarts = Counted().worker_restarts;
  const std::string fault = "crash unless on the CPU";
  EXPECT_EQ(Causes({"fine", fault, "fine", fault}), std::vector(4, v1::CAUSE_UNSPECIFIED));
  EXPECT_EQ(Counted().worker_restarts, restarts + 1);
}

TEST_F(WorkerTest, TheTimeLimitHoldsForEachCallAndNotForItsBatch) {
  const std::vector<std::string> ops(1000, "slow");
  EXPECT_EQ(Causes(ops, absl::Seconds(2)), std::vector(ops.size(), kJudged));
  EXPECT_EQ(Restarts(), 0);
}

TEST_F(WorkerTest, ACallThatCrashesIsTriedTwiceAndHarmsNoOther) {
  EXPECT_EQ(Causes({"slow", "add", "crash", "add"}),
            (std::vector{kJudged, kJudged, v1::CAUSE_WORKER_DIED, kJudged}));
  EXPECT_EQ(Restarts(), 2);
  EXPECT_EQ(Counted().workers, 1);
}

TEST_F(WorkerTest, ACallOutlivesThreeKillsFromOutside) {
  // The second begins only when it is alone.
  EXPECT_EQ(Causes({Killed(3), Killed(2)}), std::vector(2, kJudged));
}

TEST_F(WorkerTest, ACallWhoseWorkerIsAlwaysKilledIsSkipped) {
  EXPECT_EQ(Causes({Killed(4), "add"}), (std::vector{v1::CAUSE_WORKER_DIED, kJudged}));
}

TEST_F(WorkerTest, AProcessThatDiesIdleIsReplacedUnasked) {
  const pid_t first = ProcessFor(Open());
  kill(first, SIGKILL);
  EXPECT_TRUE(Eventually([&] { return Restarts() == 1; }));
  EXPECT_NE(ProcessFor(Open()), first);
  EXPECT_EQ(Counted().workers, 1);
}

TEST_F(WorkerTest, AReplayIsGivenUpWhenItsStreamEnds) {
  const auto context = Open();
  ProcessFor(context);
  const std::jthread closer([&] {
    absl::SleepFor(absl::Milliseconds(100));
    context->closed = true;
  });
  Batch batch = BatchOf({"hang"});
  EXPECT_TRUE(absl::IsCancelled(worker_.Judge(context, batch)));
}

TEST_F(WorkerTest, NoVerdictComesOfMemoryThatItsClientHasTakenBack) {
  const auto context = Open();
  Ledger& ledger = Ledger::In(*context->memory);
  context->ledger = &ledger;
  const Latch latch;
  const std::jthread client([&] {
    absl::SleepFor(absl::Milliseconds(100));
    ledger.Abandon("gave up");
    latch.Open();
  });
  Batch batch = BatchOf({latch.op()});
  EXPECT_EQ(worker_.Judge(context, batch), absl::CancelledError("gave up"));
}

TEST_F(WorkerTest, AVerdictOfAnUnknownStatusIsNotTaken) {
  EXPECT_EQ(Causes({"unknown status", "add"}), (std::vector{v1::CAUSE_WORKER_DIED, kJudged}));
}

TEST_F(WorkerTest, AnIdleProcessLetsGoOfAStreamThatHasEnded) {
  auto context = Open();
  const std::string maps = absl::StrCat("/proc/", ProcessFor(context), "/maps");
  const auto is_mapped = [&] {
    std::ifstream file(maps);
    return std::string(std::istreambuf_iterator(file), {}).contains("memfd:");
  };
  EXPECT_TRUE(is_mapped());
  context.reset();
  EXPECT_TRUE(Eventually([&] { return !is_mapped(); }));
}

TEST_F(WorkerTest, OwnersThatTakeTurnsKeepTheirProcesses) {
  const std::vector first = {ProcessFor(Open("a")), ProcessFor(Open("b"))};
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ((std::vector{ProcessFor(Open("a")), ProcessFor(Open("b"))}), first);
  EXPECT_EQ(Restarts(), 0);
}

TEST_F(WorkerTest, NoProcessServesTwoOwnersAndTheirNumberIsBounded) {
  std::mt19937 random(6);
  std::map<pid_t, std::string> served;
  for (int i = 0; i < 120; ++i) {
    const std::string owner = absl::StrCat(random() % (WorkerStock::kMaxExtraProcesses + 8));
    EXPECT_EQ(served.try_emplace(ProcessFor(Open(owner)), owner).first->second, owner);
    EXPECT_LE(Counted().workers, 1 + WorkerStock::kMaxExtraProcesses);
  }
  EXPECT_GT(served.size(), 1 + WorkerStock::kMaxExtraProcesses);
}

TEST_F(WorkerTest, ReplaysThatTogetherPassTheCeilingTakeTurns) {
  const Worker worker({NewStock(kCeilingBytes), absl::Hours(1)}, {});
  const Latch latch;
  const auto judge = [&](const std::shared_ptr<WorkContext>& context) {
    Batch batch = BatchOf({"hoard and " + latch.op()});
    EXPECT_TRUE(worker.Judge(context, batch).ok());
    EXPECT_EQ(batch.verdicts.at(0)->cause(), kJudged);
  };
  const std::jthread first(judge, Open());
  const std::jthread second(judge, Open());
  EXPECT_TRUE(Eventually([&] { return Restarts() > 0; }));
  latch.Open();
}

TEST_F(WorkerTest, AReplayThatFindsNoRoomBesideTheStreamsTensorsIsSkipped) {
  const Worker worker({NewStock(kCeilingBytes), absl::Hours(1)}, {});
  Batch batch = BatchOf({"hoard and hang", "add"});
  Counted().held_bytes += kCeilingBytes;
  EXPECT_TRUE(worker.Judge(Open(), batch).ok());
  Counted().held_bytes -= kCeilingBytes;
  EXPECT_EQ(batch.verdicts.at(0)->cause(), v1::CAUSE_RESOURCE_LIMIT);
  EXPECT_EQ(batch.verdicts.at(1)->cause(), kJudged);
}

TEST(MemoryClaimTest, CountsOnceForAsLongAsItLives) {
  {
    std::vector<MemoryClaim> claims;
    for (const uint64_t bytes : {1, 2, 4}) claims.emplace_back().Resize(bytes);
    claims.erase(claims.begin());
    EXPECT_EQ(MemoryClaim::total(), 6);
  }
  EXPECT_EQ(MemoryClaim::total(), 0);
}

TEST(HostLimitsTest, TheTightestControlGroupHolds) {
  constexpr uint64_t kGiB = uint64_t{1} << 30;
  const path root = NewFolder();
  const auto write = [&](const path& file, const absl::AlphaNum& text) {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text.Piece();
  };
  write("proc/self/cgroup", "4:memory:/old\n0::/lab/judge.service\n");
  write("sys/fs/cgroup/lab/judge.service/memory.max", "max\n");
  write("sys/fs/cgroup/lab/judge.service/cpu.max", "max 100000\n");
  EXPECT_EQ(AvailableMemory(root), AvailableMemory(NewFolder()));
  EXPECT_EQ(AvailableCores(root), AvailableCores(NewFolder()));
  write("sys/fs/cgroup/lab/memory.max", 2 * kGiB);
  EXPECT_EQ(AvailableMemory(root), 2 * kGiB);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", kGiB);
  EXPECT_EQ(AvailableMemory(root), kGiB);
  write("sys/fs/cgroup/lab/cpu.max", "50000 100000\n");
  EXPECT_EQ(AvailableCores(root), 1);
}

}  // namespace
}  // namespace opjudge
