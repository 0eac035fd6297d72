#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "client/transport/recording/quota.h"
#include "client/transport/recording/segment_writer.h"
#include "proto/opjudge/v1/recording.pb.h"

namespace opjudge::recording {

// One client's part of a recording: a queue of segments. It touches the disk only once it is given
// something. One thread at a time may write, while another calls `Discard`.
class Spool {
 public:
  // A segment ends once it has `segment_bytes`. The quota must outlive the spool.
  Spool(std::filesystem::path recording, v1::RecordingSource source, Quota& quota,
        uint64_t segment_bytes);

  // Writes all of the calls or none. After an error it may be tried again.
  absl::Status Append(std::span<const v1::Call* const> calls, const std::byte* memory,
                      Quota::Cap cap);
  // Ends the open segment, so that a reader may take it as whole.
  void Seal();
  // Ends the recording of a client whose first `settled` calls have their verdicts. Fails
  // if any segment may not have reached the disk.
  absl::Status Finish(const v1::Account& account, uint64_t settled);

  // Deletes the sealed segments that hold no call from `settled` on. Returns their size.
  uint64_t Discard(uint64_t settled);
  // Deletes the client's folder, if it is empty.
  void RemoveFolder() const;

  // The sequence number after the last sealed call. Empty if there is none.
  std::optional<uint64_t> sealed_end() const;
  const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Segment {
    uint64_t first;
    uint64_t end;
    uint64_t bytes;
  };

  absl::Status MakeFolders() const;

  const std::filesystem::path recording_;
  const std::filesystem::path folder_;
  const v1::RecordingSource source_;
  Quota& quota_;
  const uint64_t segment_bytes_;
  std::optional<SegmentWriter> writer_;
  Segment open_{};
  absl::Status late_error_;  // of a segment whose appends had seemed to succeed

  mutable std::mutex mutex_;  // guards `sealed_`
  std::deque<Segment> sealed_;
};

}  // namespace opjudge::recording
