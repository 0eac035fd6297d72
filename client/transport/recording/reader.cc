#include "client/transport/recording/reader.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/block_allocator.h"

namespace opjudge::recording {
namespace {

namespace fs = std::filesystem;
using Growth = SegmentReader::Growth;

absl::StatusOr<std::vector<fs::path>> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  if (error) return CannotRead(folder, error.message());
  return paths;
}

absl::StatusOr<std::deque<uint64_t>> ListSegments(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, List(folder));
  std::deque<uint64_t> numbers;
  for (const fs::path& path : paths) {
    if (const auto number = SegmentNumber(path.filename().native())) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

// A listing may show a file that was made meanwhile, and miss the one made before it. A second one
// has all up to the last of the first.
absl::StatusOr<std::deque<uint64_t>> ListWithoutGaps(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(std::deque<uint64_t> first, ListSegments(folder));
  if (first.empty()) return first;
  ABSL_ASSIGN_OR_RETURN(std::deque<uint64_t> second, ListSegments(folder));
  std::erase_if(second, [&](uint64_t number) { return number > first.back(); });
  return second;
}

}  // namespace

absl::StatusOr<std::vector<fs::path>> ListClients(const fs::path& recording) {
  ABSL_ASSIGN_OR_RETURN(std::vector<fs::path> paths, List(recording));
  std::erase_if(paths, [](const fs::path& path) {
    std::error_code ignored;
    return path.filename() == "lost+found" || !fs::is_directory(path, ignored);
  });
  std::ranges::sort(paths);
  return paths;
}

absl::StatusOr<v1::RecordingSource> ReadSource(const fs::path& client) {
  ABSL_ASSIGN_OR_RETURN(const std::deque<uint64_t> numbers, ListSegments(client));
  if (numbers.empty()) return absl::NotFoundError("the folder has no segment");
  uint64_t bytes = 0;
  for (const uint64_t number : numbers) {
    ABSL_ASSIGN_OR_RETURN(SegmentReader segment,
                          SegmentReader::Open(client / SegmentName(number), 0, Growth::kEnded));
    const std::optional<SegmentReader::Message> first = segment.Next();
    v1::RecordingSource source;
    if (first && first->kind == FrameKind::kSource && source.ParseFromString(first->payload) &&
        !source.run().empty() && !source.client().empty()) {
      return source;
    }
    bytes += segment.size();
  }
  return absl::DataLossError(
      absl::StrCat(client.native(), " is too torn or damaged to name its run, so its ", bytes,
                   " bytes are lost; copy it again if there is an original"));
}

Reader::Reader(fs::path folder, std::string client, const Options& options)
    : folder_(std::move(folder)),
      client_(std::move(client)),
      last_growth_(options.growth),
      cursor_(options.from) {
  absl::StatusOr<std::deque<uint64_t>> numbers = ListWithoutGaps(folder_);
  status_ = numbers.status();
  if (!numbers.ok()) return;
  segments_ = *std::move(numbers);
  std::erase_if(segments_, [&](uint64_t number) {
    return number < cursor_.segment || (options.until && number >= *options.until);
  });
  while (segments_.size() > 1 && segments_[1] <= cursor_.sequence) segments_.pop_front();
}

std::optional<Reader::Sizes> Reader::Next() {
  while (!found_ && (segment_ || OpenSegment())) {
    if (const std::optional<SegmentReader::Message> message = segment_->Next()) {
      if (!Accept(*message)) damaged_bytes_ += kFrameHeadBytes + message->payload.size();
      if (segment_ && !found_) cursor_.offset = segment_->offset();
    } else {
      LeaveSegment();
    }
  }
  return found_;
}

bool Reader::Load(v1::Call& call, std::byte* memory, uint64_t offset) {
  bool whole = true;
  for (const auto& [stored_at, placed] : placed_) {
    auto* out = reinterpret_cast<char*>(memory + offset + placed.offset);
    const uint64_t size = placed.blob->size();
    if (!damaged_blobs_.contains(stored_at) && segment_->Read(stored_at, size, out) &&
        View(DigestOf({out, size})) == placed.blob->hash()) {
      continue;
    }
    whole = false;
    if (!may_grow_ && damaged_blobs_.insert(stored_at).second) damaged_bytes_ += size;
  }
  if (!whole && may_grow_) {
    // The cursor stays before the call, whose bytes may yet arrive.
    found_.reset();
    LeaveSegment();
    return false;
  }
  Advance();
  if (!whole) return false;
  call = call_;
  for (v1::Blob& blob : *call.mutable_blobs()) {
    blob.set_offset(offset + placed_.at(blob.offset()).offset);
  }
  return true;
}

void Reader::Skip(std::string_view reason) {
  losses_.push_back(absl::StrCat("call ", call_.origin().sequence(), " in ", Path().native(),
                                 " is left out, as ", reason));
  Advance();
}

bool Reader::OpenSegment() {
  if (segments_.empty() || !status_.ok()) return false;
  if (segments_.front() != cursor_.segment) cursor_.offset = 0;
  cursor_.segment = segments_.front();
  segments_.pop_front();
  const Growth growth = segments_.empty() ? last_growth_ : Growth::kEnded;
  absl::StatusOr<SegmentReader> segment = SegmentReader::Open(Path(), cursor_.offset, growth);
  status_ = segment.status();
  if (!segment.ok()) return false;
  segment_ = *std::move(segment);
  may_grow_ = growth == Growth::kPossible;
  damaged_bytes_ = 0;
  damaged_blobs_.clear();
  return true;
}

void Reader::LeaveSegment() {
  if (const uint64_t damaged = damaged_bytes_ + segment_->damaged_bytes(); damaged > 0) {
    losses_.push_back(absl::StrCat(Path().native(), " has ", damaged,
                                   " damaged bytes, and the calls that need them are lost; copy it "
                                   "again if there is an original"));
  }
  if (segment_->torn_bytes() > 0) {
    losses_.push_back(
        absl::StrCat(Path().native(), " has a torn tail of ", segment_->torn_bytes(),
                     " bytes, so its last record is lost; if it is still being written or copied, "
                     "submit it again afterwards"));
  }
  segment_.reset();
}

bool Reader::Accept(const SegmentReader::Message& message) {
  if (message.kind == FrameKind::kSource) {
    v1::RecordingSource source;
    if (!source.ParseFromString(message.payload)) return false;
    if (source.client() != client_) {
      losses_.push_back(absl::StrCat(Path().native(),
                                     " is left out, as it belongs to another "
                                     "process; move it back to its own folder"));
      segment_.reset();
    }
  } else if (message.kind == FrameKind::kEnd) {
    v1::RecordingEnd end;
    if (!end.ParseFromString(message.payload)) return false;
    end_ = std::move(end);
  } else if (message.kind == FrameKind::kCall) {
    if (!call_.ParseFromString(message.payload)) return false;
    // The store's integers are signed.
    if (call_.origin().sequence() >= INT64_MAX) return false;
    if (call_.origin().sequence() >= cursor_.sequence) return PlaceBlobs(message.payload.size());
  }
  return true;
}

bool Reader::PlaceBlobs(uint64_t message_bytes) {
  placed_.clear();
  uint64_t bytes = 0;
  // Blobs that overlap must not make a small file ask for much memory.
  uint64_t unclaimed = segment_->offset();
  for (const v1::Blob& blob : call_.blobs()) {
    const auto [entry, is_new] = placed_.try_emplace(blob.offset(), Placed{&blob, bytes});
    const v1::Blob& first = *entry->second.blob;
    if (first.size() != blob.size() || first.hash() != blob.hash()) return false;
    if (!is_new) continue;
    if (blob.size() > unclaimed) return false;
    unclaimed -= blob.size();
    bytes += BlockAllocator::Footprint(blob.size());
  }
  found_ = {bytes, message_bytes};
  return true;
}

void Reader::Advance() {
  cursor_.offset = segment_->offset();
  cursor_.sequence = call_.origin().sequence() + 1;
  found_.reset();
}

}  // namespace opjudge::recording
