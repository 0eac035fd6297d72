#include "server/sink/retention.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/sink/suite.h"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class RetentionTest : public SinkTest {
 protected:
  void SetUp() override {
    for (const char* name : {"a", "b", "c"}) ASSERT_EQ(Write(Join(name), 25'000), absl::OkStatus());
  }

  Sink::ClientKey Join(const std::string& name) {
    const Sink::ClientKey client = opjudge::Join(*sink_, name, name);
    EXPECT_EQ(sink_->CloseClient(client, {}), absl::OkStatus());
    return client;
  }

  absl::Status Write(Sink::ClientKey client, int count) {
    std::vector<v1::Verdict> verdicts(count);
    std::vector<Sink::Entry> entries;
    for (v1::Verdict& verdict : verdicts) {
      verdict.mutable_origin()->set_sequence(entries.size());
      entries.push_back({client, &verdict});
    }
    return sink_->Append(entries);
  }

  std::vector<std::string> Apply(const Retention& retention, absl::Duration later,
                                 const std::string& open = "") {
    std::vector<std::string> deleted;
    const auto is_open = [&](const opjudge::Run& run) { return run.name == open; };
    const auto note = [&](const opjudge::Run& run) { deleted.push_back(run.name); };
    EXPECT_EQ(ApplyRetention(retention, absl::Now() + later, *sink_, is_open, note),
              absl::OkStatus());
    return deleted;
  }

  const std::unique_ptr<Sink> sink_ = Open();
};

TEST_F(RetentionTest, DeletesNothingByDefault) {
  EXPECT_THAT(Apply({}, absl::Hours(1'000'000)), IsEmpty());
}

TEST_F(RetentionTest, AgeSparesOpenRuns) {
  EXPECT_THAT(Apply({.age = absl::Hours(24)}, absl::Hours(23)), IsEmpty());
  EXPECT_THAT(Apply({.age = absl::Hours(24)}, absl::Hours(25), "b"), ElementsAre("a", "c"));
  EXPECT_EQ(sink_->ListRuns()->at(0).skipped, 25'000);
}

TEST_F(RetentionTest, SizeTakesTheLeastRecentlyWrittenAfterTheirGrace) {
  Join("a");
  const Retention half{.bytes = sink_->UsedBytes().value() / 2};
  EXPECT_THAT(Apply(half, absl::ZeroDuration()), IsEmpty());
  EXPECT_THAT(Apply(half, 2 * Retention::kGrace), ElementsAre("b", "c"));
  EXPECT_LE(sink_->UsedBytes().value(), half.bytes);
}

TEST_F(RetentionTest, ADeletionThatWasCutShortCostsNoOtherRun) {
  const Retention room_for_two{.bytes = sink_->UsedBytes().value() * 5 / 6};
  ASSERT_TRUE(sink_->DeleteRun(sink_->ListActivity()->front()).value());
  EXPECT_THAT(Apply(room_for_two, 2 * Retention::kGrace), IsEmpty());
  EXPECT_LE(sink_->UsedBytes().value(), room_for_two.bytes);
}

TEST_F(RetentionTest, ARunThatIsDeletedAndNamedAnewWhileItIsReadDoesNotPassForAShortOne) {
  const auto replace = [&](const Client&, const v1::Verdict& verdict) {
    if (verdict.origin().sequence() == 0) {
      Apply({.age = absl::Hours(1)}, absl::Hours(2));
      Join("a");
    }
    return absl::OkStatus();
  };
  const auto ignore = [](const Client&, const v1::Account*) { return absl::OkStatus(); };
  EXPECT_TRUE(absl::IsNotFound(sink_->ReadRun({.name = "a"}, replace, ignore)));
}

TEST_F(RetentionTest, ARunThatWasWrittenMeanwhileStays) {
  const Sink::Activity listed = sink_->ListActivity()->front();
  Join(listed.run.name);
  EXPECT_FALSE(sink_->DeleteRun(listed).value());
}

TEST_F(RetentionTest, OnlyOpenRunsThatHaveBeenQuietAreRenewed) {
  const auto is_open = [](const opjudge::Run& run) { return run.name == "a"; };
  ASSERT_EQ(RenewOpenRuns(absl::Now(), *sink_, is_open), absl::OkStatus());
  EXPECT_EQ(sink_->ListActivity()->back().run.name, "c");
  ASSERT_EQ(RenewOpenRuns(absl::Now() + Retention::kGrace / 2, *sink_, is_open), absl::OkStatus());
  EXPECT_EQ(sink_->ListActivity()->back().run.name, "a");
}

TEST_F(RetentionTest, ADeletedClientsKeyStandsForNoOther) {
  const Sink::ClientKey old = Join("c");
  EXPECT_THAT(Apply({.age = absl::Hours(1)}, absl::Hours(2)), ElementsAre("a", "b", "c"));
  for (const char* name : {"a", "b", "c"}) EXPECT_NE(Join(name), old);
  EXPECT_TRUE(absl::IsNotFound(Write(old, 1)));
}

}  // namespace
}  // namespace opjudge
