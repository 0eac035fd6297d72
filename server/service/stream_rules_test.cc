// What a stream does with messages that break a rule.
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/wire/limits.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "server/service/telemetry.h"
#include "server/service/test_util/fingerprint.h"
#include "server/service/test_util/front_end.h"
#include "server/service/validate.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

v1::JudgeRequest Parsed(const std::string& text) {
  v1::JudgeRequest request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return request;
}

class StreamRulesTest : public testing::Test {
 protected:
  // Why a stream of these requests ends.
  std::string End(const std::vector<v1::JudgeRequest>& requests) {
    RawClient client = server_.Connect();
    for (const v1::JudgeRequest& request : requests) client.Send(request);
    const grpc::Status status = client.Finish();
    EXPECT_NE(status.error_code(), grpc::UNAVAILABLE);
    return status.error_message();
  }

  v1::Verdict VerdictOn(const v1::JudgeRequest& request) {
    RawClient client = server_.Connect();
    client.Send(request);
    return client.Receive(1).at(0);
  }

  FrontEnd server_;
};

TEST_F(StreamRulesTest, SequenceNumbersMustRise) {
  const auto call = [](const std::string& list, uint64_t sequence) {
    return absl::StrCat(list, " { origin { op: 'add' sequence: ", sequence, " } } ");
  };
  for (const std::string first : {"calls", "withheld_calls"}) {
    for (const std::string second : {"calls", "withheld_calls"}) {
      EXPECT_THAT(End({Parsed(call(first, 3) + call(second, 3))}), HasSubstr("3 twice"));
      EXPECT_THAT(End({Parsed(call(first, 3)), Parsed(call(second, 2))}), HasSubstr("order"));
    }
    EXPECT_THAT(End({Parsed(call(first, 3) + call(first, 2))}), HasSubstr("order"));
    EXPECT_THAT(End({Parsed(call(first, uint64_t{1} << 63))}), HasSubstr("numbered a call past"));
  }
  EXPECT_EQ(End({Parsed(call("calls", 4) + call("withheld_calls", 6) +
                        call("calls", std::numeric_limits<int64_t>::max()) + "account {}")}),
            "");
}

TEST_F(StreamRulesTest, ABlobThatBeliesItsHashEndsTheStream) {
  v1::JudgeRequest request;
  AddChunk(request, "abcd");
  request.mutable_chunks(0)->set_data("ab");
  request.add_chunks()->set_data("cx");
  EXPECT_THAT(End({request}), HasSubstr("other bytes than its hash says"));

  request.mutable_chunks(1)->set_data("cd");
  *AddCall(request, 0).add_blobs() = BlobOf("abcd");
  EXPECT_EQ(VerdictOn(request).reason(), Fingerprint("abcd"));
}

TEST_F(StreamRulesTest, AHashTellsNothingOfOtherStreams) {
  v1::JudgeRequest guess;
  *AddCall(guess, 0).add_blobs() = BlobOf("secret");
  v1::JudgeRequest eviction;
  eviction.add_evictions(BlobOf("secret").hash());
  v1::JudgeRequest upload = guess;
  AddChunk(upload, "secret");
  const auto probe = [&] {
    return std::vector{VerdictOn(guess).SerializeAsString(), End({eviction}),
                       VerdictOn(upload).SerializeAsString()};
  };
  const std::vector<std::string> before = probe();

  RawClient holder = server_.Connect();
  holder.SendCall(0, "secret");
  ASSERT_EQ(holder.Receive(1).at(0).status(), v1::STATUS_PASS);
  EXPECT_EQ(probe(), before);
  EXPECT_EQ(VerdictOn(guess).cause(), v1::CAUSE_INVALID_CALL);
}

TEST_F(StreamRulesTest, AnInvalidCallIsSkippedAndItsNeighbourIsJudged) {
  RawClient client = server_.Connect();
  client.Send(Parsed(R"(calls { origin { op: 'crash' } results { tensor { dtype: 99 } } }
                        calls { origin { op: 'crash' sequence: 1 phase: 99 } }
                        calls { origin { op: 'add' sequence: 2 } })"));
  const std::vector<v1::Verdict> verdicts = client.Receive(3);
  EXPECT_EQ(verdicts.at(0).cause(), v1::CAUSE_INVALID_CALL);
  EXPECT_EQ(verdicts.at(1).cause(), v1::CAUSE_INVALID_CALL);
  EXPECT_EQ(verdicts.at(1).origin().phase(), v1::PHASE_UNSPECIFIED);
  EXPECT_EQ(verdicts.at(2).status(), v1::STATUS_PASS);
}

TEST_F(StreamRulesTest, AResultThatWouldExpandPastAWorkersMemoryIsNeverRun) {
  const auto with = [&](const std::string& before, const std::string& after) {
    v1::JudgeRequest request =
        Parsed(before + "tensor { dtype: DTYPE_UINT8 sizes: 2000000000 strides: 0 }" + after);
    AddChunk(request, "x");
    *request.mutable_calls(0)->add_blobs() = BlobOf("x");
    return VerdictOn(request);
  };
  EXPECT_EQ(with("calls { origin { op: 'crash' } results {", "} }").cause(),
            v1::CAUSE_RESOURCE_LIMIT);
  EXPECT_EQ(with("calls { origin { op: 'gather' } arguments { value {", "} } }").status(),
            v1::STATUS_PASS);
}

TEST_F(StreamRulesTest, WhatIsStoredOfACallIsBounded) {
  const std::string vast(1 << 20, 'x');
  v1::JudgeRequest request;
  v1::Origin& origin = *AddCall(request, 0).mutable_origin();
  origin.set_module(vast);
  origin.set_source(vast + ":7");
  origin.mutable_unknown_fields()->AddLengthDelimited(99, vast);
  const v1::Verdict judged = VerdictOn(request);
  EXPECT_EQ(judged.status(), v1::STATUS_PASS);
  EXPECT_THAT(judged.origin().source(), testing::EndsWith(":7"));

  request.mutable_calls(0)->set_unreadable(vast);
  const v1::Verdict unreadable = VerdictOn(request);
  origin.set_op(vast);
  const v1::Verdict invalid = VerdictOn(request);
  v1::JudgeRequest withheld;
  *withheld.add_withheld_calls()->mutable_origin() = origin;
  // The fake worker's reason grows with the blobs.
  v1::JudgeRequest wordy;
  AddChunk(wordy, "x");
  AddCall(wordy, 0);
  for (int i = 0; i < 10'000; ++i) *wordy.mutable_calls(0)->add_blobs() = BlobOf("x");
  for (const auto& verdict : {judged, unreadable, invalid, VerdictOn(withheld), VerdictOn(wordy)}) {
    EXPECT_LT(verdict.ByteSizeLong(), 20'000);
  }
}

TEST_F(StreamRulesTest, HellosAccountsAndRequestsAreBounded) {
  EXPECT_THAT(End({Parsed("hello {}")}), HasSubstr("hello twice"));
  EXPECT_THAT(End({Parsed("account { captured: 0x8000000000000000 }")}), HasSubstr("impossible"));
  EXPECT_THAT(End({Parsed("account { tallies { kind: 99 } }")}), HasSubstr("tally"));

  v1::JudgeRequest request;
  request.mutable_account()->add_tallies()->set_what(std::string(kMaxNameBytes + 1, 'x'));
  EXPECT_THAT(End({request}), HasSubstr("tally"));
  request.Clear();
  for (int i = 0; i < 2048; ++i) request.mutable_account()->add_tallies();
  EXPECT_EQ(End({request}), "");
  request.mutable_account()->add_tallies();
  EXPECT_THAT(End({request}), HasSubstr("more than 2048 tallies"));
  request.Clear();
  for (int i = 0; i <= kMaxRequestCalls; ++i) AddCall(request, i);
  EXPECT_THAT(End({request}), HasSubstr("calls in one message"));
}

TEST_F(StreamRulesTest, CountsCallsAndBytes) {
  const Counters& counted = Counted();
  const int64_t calls = counted.calls;
  const int64_t tensor_bytes = counted.tensor_bytes;
  const int64_t received_bytes = counted.received_bytes;
  v1::JudgeRequest request = Parsed("withheld_calls { origin { sequence: 3 } }");
  AddChunk(request, "12345");
  for (int i = 0; i < 3; ++i) *AddCall(request, i).add_blobs() = BlobOf("12345");
  RawClient client = server_.Connect();
  client.Send(request);
  ASSERT_EQ(client.Receive(4).size(), 4);
  EXPECT_EQ(counted.calls - calls, 4);
  EXPECT_EQ(counted.tensor_bytes - tensor_bytes, 15);
  EXPECT_EQ(counted.received_bytes - received_bytes, 5);
  EXPECT_EQ(counted.held_bytes, WindowCharge(5));
}

}  // namespace
}  // namespace opjudge
