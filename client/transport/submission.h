#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <utility>

#include "client/transport/connection.h"
#include "client/transport/recording/reader.h"
#include "client/transport/stream.h"
#include "proto/opjudge/v1/recording.pb.h"

namespace opjudge {

// Delivers one client of a recording to its run, which is open. Not thread-safe.
class Submission {
 public:
  // In another `run` than the recorded one, the client has another id, which is always the same.
  Submission(std::filesystem::path folder, const v1::RecordingSource& source,
             const std::string& run);

  // Delivers what the folder has now and was not delivered before, on one stream at most.
  Stream::Outcome Advance(const Connection& connection, recording::SegmentReader::Growth growth,
                          const Stream::OnSettled& on_settled, const std::stop_token& abort);

  const std::string& client() const { return hello_.client(); }
  // Set once the server has the client's account.
  const std::optional<v1::RecordingEnd>& end() const { return end_; }
  // What the folder has, whether delivered or not.
  std::optional<v1::RecordingEnd> ReadEnd() const;
  // The lines on torn and damaged files that were not taken before.
  std::set<std::string> TakeLosses() { return std::exchange(losses_, {}); }

 private:
  Stream::Outcome Play(recording::Reader& reader, const Connection& connection,
                       const Stream::OnSettled& on_settled, const std::stop_token& abort);

  const std::filesystem::path folder_;
  const std::string recorded_client_;
  v1::Hello hello_;
  recording::Cursor cursor_;
  bool announced_ = false;
  std::optional<v1::RecordingEnd> end_;
  std::set<std::string> losses_;
};

}  // namespace opjudge
