#include "server/report/summary.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::Verdict MakeVerdict(uint64_t sequence, const std::string& op, v1::Status status,
                        v1::Cause cause = v1::CAUSE_UNSPECIFIED) {
  v1::Verdict verdict;
  verdict.mutable_origin()->set_sequence(sequence);
  verdict.mutable_origin()->set_op(op);
  verdict.set_status(status);
  verdict.set_cause(cause);
  return verdict;
}

v1::Verdict TanhFailure(int index) {
  v1::Verdict verdict = MakeVerdict(index, "aten::tanh", v1::STATUS_FAIL, v1::CAUSE_WORST_ELEMENT);
  verdict.set_reason(absl::StrCat("element ", index, " is off"));
  verdict.add_outputs()->set_dtype(v1::DTYPE_FLOAT32);
  v1::Origin& origin = *verdict.mutable_origin();
  origin.set_step(index / 6);
  origin.set_rank(index % 3 == 2 ? 5 : index % 3);
  origin.set_module(absl::StrCat("h.", 8 + (index % 6), ".act"));
  origin.set_source("train.py:42");
  origin.set_phase(v1::PHASE_FORWARD);
  return verdict;
}

std::vector<v1::Verdict> Example() {
  std::vector<v1::Verdict> verdicts = {
      MakeVerdict(20, "aten::mm", v1::STATUS_PASS),
      MakeVerdict(21, "aten::rand", v1::STATUS_SKIP, v1::CAUSE_NO_RULE),
      MakeVerdict(22, "aten::sort", v1::STATUS_SKIP, v1::CAUSE_NO_RULE),
      MakeVerdict(23, "aten::sort", v1::STATUS_SKIP, v1::CAUSE_NO_RULE)};
  verdicts[1].set_reason("its result is random");
  for (int i = 0; i < 12; ++i) verdicts.push_back(TanhFailure(i));
  return verdicts;
}

Summary Summarize(const std::vector<v1::Verdict>& verdicts, uint64_t undelivered = 0) {
  Summary summary;
  for (const v1::Verdict& verdict : verdicts) summary.AddVerdict("c0", verdict);
  v1::Account account;
  account.set_captured(verdicts.size() + undelivered);
  summary.AddClient(&account);
  return summary;
}

TEST(SummaryTest, ShowsFailuresThenSkipsThenTotals) {
  EXPECT_EQ("\n" + RenderText(Summarize(Example()), "demo", false), R"(
FAIL  aten::tanh (float32, worst element): 12 calls in steps 0-1 on ranks 0-1,5
      at h.8.act   train.py:42 (forward)
      at h.9.act   train.py:42 (forward)
      at h.10.act  train.py:42 (forward)
      at h.11.act  train.py:42 (forward)
      and 2 more
      element 0 is off
      shape []; first call: c0-0

SKIP  no rule: 3 calls
      aten::sort (2), aten::rand (1)
      aten::rand: its result is random

Run demo: 1 passed, 12 failed, 3 skipped
)");
}

TEST(SummaryTest, OrderOfArrivalDoesNotMatter) {
  std::vector<v1::Verdict> verdicts = Example();
  for (int i = 0; i < 5; ++i) {
    verdicts.push_back(MakeVerdict(40 - i, absl::StrCat("op", i), v1::STATUS_FAIL));
  }
  const std::string expected = RenderText(Summarize(verdicts), "demo", false);
  EXPECT_LT(expected.find("op4"), expected.find("op3"));
  std::mt19937 random(1);
  for (int i = 0; i < 50; ++i) {
    std::ranges::shuffle(verdicts, random);
    ASSERT_EQ(RenderText(Summarize(verdicts), "demo", false), expected);
  }
}

TEST(SummaryTest, TheEarliestFindingComesFirstAndThenTheWorst) {
  std::vector<v1::Verdict> verdicts;
  for (const double ratio : {2, 3, 0, 50}) {
    verdicts.push_back(MakeVerdict(verdicts.size(), absl::StrCat(ratio), v1::STATUS_FAIL));
    v1::Output& output = *verdicts.back().add_outputs();
    output.add_metrics(v1::METRIC_RMS_RATIO);
    output.add_values(ratio);
  }
  std::vector<std::string> order;
  for (const FailureGroup& group : Summarize(verdicts).Failures()) order.push_back(group.first.op);
  EXPECT_THAT(order, ElementsAre("2", "0", "50", "3"));
}

TEST(SummaryTest, SaysWhatSeparatesTheFailingCalls) {
  // Every combination of two dtypes, four ranks, three steps and two lengths.
  const auto contrast = [](const auto& fails) {
    std::vector<v1::Verdict> verdicts;
    for (int i = 0; i < 48; ++i) {
      v1::Verdict& verdict = verdicts.emplace_back(MakeVerdict(i, "op", v1::STATUS_PASS));
      v1::Output& output = *verdict.add_outputs();
      output.set_dtype(i % 2 == 0 ? v1::DTYPE_FLOAT32 : v1::DTYPE_BFLOAT16);
      verdict.mutable_origin()->set_rank(i / 2 % 4);
      verdict.mutable_origin()->set_step(i / 8 % 3);
      output.add_shape(7 + (i / 24));
      if (fails(i)) verdict.set_status(v1::STATUS_FAIL);
    }
    return Summarize(verdicts).Failures().front().contrast;
  };
  EXPECT_EQ(contrast([](int i) { return i % 2 == 1; }),
            "fails only in bfloat16; 24 other calls pass");
  EXPECT_THAT(contrast([](int i) { return i / 2 % 4 == 3; }), HasSubstr("only on rank 3;"));
  EXPECT_THAT(contrast([](int i) { return i / 8 % 3 > 0; }), HasSubstr("only from step 1 on;"));
  EXPECT_THAT(contrast([](int i) { return i >= 24; }), HasSubstr("only with shape [8];"));
  EXPECT_EQ(contrast([](int i) { return i == 9; }), "");
  EXPECT_EQ(contrast([](int i) { return i % 2 == 1 || i == 10; }), "");
  EXPECT_EQ(contrast([](int) { return true; }), "");
}

TEST(SummaryTest, AWarningIsNotSaidToFail) {
  std::vector<v1::Verdict> verdicts;
  for (const v1::Status status : {v1::STATUS_PASS, v1::STATUS_WARN, v1::STATUS_FAIL}) {
    verdicts.push_back(MakeVerdict(0, "op", status));
    verdicts.back().mutable_origin()->set_rank(verdicts.size());
  }
  const Summary summary = Summarize(verdicts);
  EXPECT_EQ(summary.Warnings().at(0).contrast, "warns only on rank 2; 1 other call passes");
  EXPECT_EQ(summary.Failures().at(0).contrast, "fails only on rank 3; 1 other call passes");
}

TEST(SummaryTest, ManyPlacesHideNoIdleFilter) {
  Summary summary;
  for (int i = 0; i < 40'000; ++i) {
    v1::Verdict verdict = MakeVerdict(i, "op", v1::STATUS_WARN);
    verdict.mutable_origin()->set_module(absl::StrCat(i));
    summary.AddVerdict("c0", verdict);
  }
  v1::Account account;
  for (const int matches : {0, 1}) {
    v1::Tally& tally = *account.add_tallies();
    tally.set_kind(v1::TALLY_KIND_FILTER_MATCH);
    tally.set_what(absl::StrCat("--ranks ", matches));
    tally.set_count(matches);
  }
  summary.AddClient(&account);
  EXPECT_THAT(summary.Gaps(), ElementsAre(HasSubstr("no call matched --ranks 0;")));
}

TEST(SummaryTest, NamesEachGap) {
  const v1::Verdict pass = MakeVerdict(0, "op", v1::STATUS_PASS);
  EXPECT_TRUE(Summarize(Example()).complete());
  EXPECT_THAT(Summarize({}).Gaps(), ElementsAre("no call was judged"));
  EXPECT_THAT(Summarize({pass}, 1200).Gaps(), ElementsAre(HasSubstr("1,200 calls")));
  const auto future_cause = static_cast<v1::Cause>(200);
  EXPECT_THAT(Summarize({pass, MakeVerdict(1, "op", v1::STATUS_SKIP, future_cause)}).Gaps(),
              ElementsAre(HasSubstr("a crash")));
  Summary unclosed = Summarize({pass});
  unclosed.AddClient(nullptr);
  EXPECT_FALSE(unclosed.complete());
  EXPECT_THAT(RenderText(unclosed, "demo", false), HasSubstr("Incomplete: 1 process has not"));
}

TEST(SummaryTest, StaysSmallButCountsAll) {
  Summary summary;
  for (int i = 0; i < 100'000; ++i) {
    v1::Verdict verdict = MakeVerdict(i, absl::StrCat("op", i % 2 * i), v1::STATUS_FAIL);
    verdict.mutable_origin()->set_module(absl::StrCat(i));
    summary.AddVerdict("c0", verdict);
  }
  EXPECT_LT(summary.Failures().size(), 5000);
  EXPECT_TRUE(summary.Failures().front().more_places);
  const std::string text = RenderText(summary, "demo", false);
  EXPECT_LT(text.size(), 4000);
  EXPECT_THAT(text, HasSubstr("49,989 more calls"));
  EXPECT_THAT(text, HasSubstr("100,000 failed"));
}

TEST(SummaryTest, UserTextCannotSteerTheTerminal) {
  v1::Verdict verdict = TanhFailure(0);
  verdict.mutable_origin()->set_module("\033[2J\n\xc2\x9b\xff é");
  const std::string text = RenderText(Summarize({verdict}), "a\rb", false);
  EXPECT_THAT(text, HasSubstr(R"(\x1b[2J\n\xc2\x9b\xff é)"));
  EXPECT_THAT(text, HasSubstr(R"(Run a\rb)"));
}

}  // namespace
}  // namespace opjudge
