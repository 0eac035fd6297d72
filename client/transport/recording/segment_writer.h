#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "client/transport/recording/format.h"
#include "common/file_descriptor.h"
#include "proto/opjudge/v1/recording.pb.h"

namespace opjudge::recording {

// Creates the folder and those above it. The last is for its owner alone, unless it exists.
absl::Status MakeFolder(const std::filesystem::path& folder);

// Writes one file of a recording. An append that fails leaves the file as it was before, and only
// `Close` may follow. Not thread-safe.
class SegmentWriter {
 public:
  // The file comes into being with the first append.
  SegmentWriter(std::filesystem::path path, const v1::RecordingSource& source);

  // Each blob has its hash, and lies at its offset in `memory`.
  absl::Status AppendCalls(std::span<const v1::Call* const> calls, const std::byte* memory);
  absl::Status AppendEnd(const v1::RecordingEnd& end);
  // Returns once the file would survive a crash of the host.
  absl::Status Close();

  // No append of this call takes more, apart from the start of the file.
  static uint64_t MostBytesFor(const v1::Call& call);

  uint64_t bytes() const { return committed_; }
  size_t blobs() const { return blobs_.size(); }

 private:
  // Returns the offset of the payload.
  uint64_t AddFrame(FrameKind kind, std::string_view payload, const Digest& digest);
  void AddMessage(FrameKind kind, const google::protobuf::MessageLite& message);
  void WritePending();
  void Write(std::string_view bytes);
  absl::Status Commit();

  const std::filesystem::path path_;
  FileDescriptor file_;
  int error_ = 0;
  std::string pending_;
  uint64_t written_ = 0;
  uint64_t committed_ = 0;
  absl::flat_hash_map<Digest, uint64_t> blobs_;  // their offsets
};

}  // namespace opjudge::recording
