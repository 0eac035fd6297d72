// Reads a recording: a folder with one folder of segments for each client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "client/transport/recording/segment_reader.h"
#include "proto/opjudge/v1/recording.pb.h"

namespace opjudge::recording {

// The folders in `recording`, by name.
absl::StatusOr<std::vector<std::filesystem::path>> ListClients(
    const std::filesystem::path& recording);

// From the first segment that can tell. NotFound if the folder has no segment, and DataLoss if none
// can tell.
absl::StatusOr<v1::RecordingSource> ReadSource(const std::filesystem::path& client);

// Where a later reader can go on.
struct Cursor {
  uint64_t segment = 0;
  uint64_t offset = 0;
  // Calls before this one are passed over.
  uint64_t sequence = 0;
};

// Reads the calls of one client, from the segments that are there when it is made. What is damaged
// is left out and noted. Not thread-safe.
class Reader {
 public:
  struct Options {
    Cursor from;
    // Segments of this number and later ones are left alone.
    std::optional<uint64_t> until;
    // Of the last segment.
    SegmentReader::Growth growth = SegmentReader::Growth::kEnded;
  };

  struct Sizes {
    uint64_t blob_bytes;  // what `Load` will fill
    uint64_t message_bytes;
  };

  Reader(std::filesystem::path folder, std::string client, const Options& options);

  // Finds the next call, in rising order. Asked again before `Load` or `Skip`, it gives the same.
  // Empty at the end, and after an error.
  std::optional<Sizes> Next();
  // Gives the call that `Next` found, with its blobs in `memory` from `offset` on. False if they
  // are not whole.
  bool Load(v1::Call& call, std::byte* memory, uint64_t offset);
  // Leaves out the call that `Next` found.
  void Skip(std::string_view reason);

  const Cursor& cursor() const { return cursor_; }
  const absl::Status& status() const { return status_; }
  // Once `Next` has come to it.
  const std::optional<v1::RecordingEnd>& end() const { return end_; }
  // One line for each flaw of a segment that `Next` has left behind.
  const std::vector<std::string>& losses() const { return losses_; }

 private:
  struct Placed {
    const v1::Blob* blob;
    uint64_t offset;
  };

  bool OpenSegment();
  void LeaveSegment();
  // False if the message is not what it should be.
  bool Accept(const SegmentReader::Message& message);
  bool PlaceBlobs(uint64_t message_bytes);
  void Advance();
  std::filesystem::path Path() const { return folder_ / SegmentName(cursor_.segment); }

  const std::filesystem::path folder_;
  const std::string client_;
  const SegmentReader::Growth last_growth_;
  std::deque<uint64_t> segments_;  // still to be opened
  Cursor cursor_;
  absl::Status status_;
  std::optional<v1::RecordingEnd> end_;
  std::vector<std::string> losses_;

  // Of the open segment.
  std::optional<SegmentReader> segment_;
  bool may_grow_ = false;
  uint64_t damaged_bytes_ = 0;
  absl::flat_hash_set<uint64_t> damaged_blobs_;

  // Of the call that was found.
  v1::Call call_;
  std::optional<Sizes> found_;
  absl::flat_hash_map<uint64_t, Placed> placed_;  // by the offset in the file
};

}  // namespace opjudge::recording
