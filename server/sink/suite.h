// The tests that every sink must pass, and what the tests of each sink share with them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "server/sink/open.h"

namespace opjudge {

// Where a database is that has nothing in it. Each program that runs the suite defines this.
std::string EmptyDatabase();

// Verdicts as bytes, by client and sequence.
using Contents = std::map<std::pair<std::string, uint64_t>, std::string>;

inline v1::Verdict MakeVerdict(uint64_t sequence, v1::Status status = v1::STATUS_PASS) {
  v1::Verdict verdict;
  verdict.mutable_origin()->set_sequence(sequence);
  verdict.set_status(status);
  return verdict;
}

inline absl::Status AppendOne(Sink& sink, Sink::ClientKey client, v1::Verdict verdict) {
  Sink::Entry entry{client, &verdict};
  return sink.Append({&entry, 1});
}

inline Sink::ClientKey Join(Sink& sink, const std::string& run, const std::string& client) {
  return sink.OpenClient(sink.OpenRun({.name = run}).value(), {.id = client}).value();
}

inline Contents Read(Sink& sink, std::string_view run) {
  Contents contents;
  const auto keep = [&](const Client& client, const v1::Verdict& verdict) {
    contents[{client.id, verdict.origin().sequence()}] = verdict.SerializeAsString();
    return absl::OkStatus();
  };
  const auto ignore = [](const Client&, const v1::Account*) { return absl::OkStatus(); };
  EXPECT_EQ(sink.ReadRun(sink.FindRun(run).value(), keep, ignore), absl::OkStatus());
  return contents;
}

class SinkTest : public testing::Test {
 protected:
  std::unique_ptr<Sink> Open(SinkAccess access = SinkAccess::kWrite) const {
    return OpenSink(database_, access).value();
  }

  const std::string database_ = EmptyDatabase();
};

}  // namespace opjudge
