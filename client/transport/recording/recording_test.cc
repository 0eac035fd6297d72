#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "client/transport/recording/reader.h"
#include "client/transport/recording/spool.h"
#include "common/random_id.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opjudge::recording {
namespace {

namespace fs = std::filesystem;
using Growth = SegmentReader::Growth;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// From sequence numbers to the bytes of the blobs.
using Calls = std::map<uint64_t, std::vector<std::string>>;

std::string Contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Replace(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

class RecordingTest : public testing::Test {
 protected:
  void Start(uint64_t segment_bytes = UINT64_MAX, uint64_t cap = UINT64_MAX) {
    v1::RecordingSource source;
    source.set_run("run");
    source.set_client("abc");
    spool_.emplace(root_ / RandomId(), source, quota_.emplace(cap), segment_bytes);
    written_.clear();
  }

  std::string Bytes(size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  absl::Status Append(const std::vector<std::string>& blobs, Quota::Cap cap = Quota::Cap::kHolds) {
    v1::Call call;
    call.mutable_origin()->set_sequence(written_.size());
    std::string memory;
    for (const std::string& bytes : blobs) {
      v1::Blob& blob = *call.add_blobs();
      blob.set_offset(memory.size());
      blob.set_size(bytes.size());
      blob.set_hash(View(DigestOf(bytes)));
      memory += bytes;
    }
    const absl::Status status = spool_->Append(std::vector<const v1::Call*>{&call},
                                               reinterpret_cast<std::byte*>(memory.data()), cap);
    if (status.ok()) written_[call.origin().sequence()] = blobs;
    return status;
  }

  // One segment whose calls share no blob. Returns where each ends.
  std::vector<uint64_t> WriteDistinctCalls() {
    Start();
    std::vector<uint64_t> ends;
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE(Append({Bytes(20), Bytes(9)}).ok());
      ends.push_back(fs::file_size(First()));
    }
    return ends;
  }

  Calls Read(const Reader::Options& options = {}) {
    Calls calls;
    reader_.emplace(spool_->folder(), "abc", options);
    while (const std::optional<Reader::Sizes> sizes = reader_->Next()) {
      std::string memory(sizes->blob_bytes, '\0');
      v1::Call call;
      if (!reader_->Load(call, reinterpret_cast<std::byte*>(memory.data()), 0)) continue;
      std::vector<std::string>& blobs = calls[call.origin().sequence()];
      for (const v1::Blob& blob : call.blobs()) {
        blobs.push_back(memory.substr(blob.offset(), blob.size()));
      }
    }
    return calls;
  }

  Calls Written(uint64_t first, uint64_t end) const {
    return {written_.lower_bound(first), written_.lower_bound(end)};
  }

  fs::path First() const { return spool_->folder() / SegmentName(0); }

  uint64_t BytesOnDisk() const {
    uint64_t bytes = 0;
    for (const auto& file : fs::directory_iterator(spool_->folder())) bytes += file.file_size();
    return bytes;
  }

  const fs::path root_ = fs::path(testing::TempDir()) / RandomId();
  std::mt19937 random_{7};
  std::optional<Quota> quota_;
  std::optional<Spool> spool_;
  std::optional<Reader> reader_;
  Calls written_;
};

TEST_F(RecordingTest, GivesBackAnyCallsFromAnyPlace) {
  for (int round = 0; round < 8; ++round) {
    Start(/*segment_bytes=*/random_() % 300'000);
    const std::vector<std::string> pool = {"", Bytes(1), Bytes(700), Bytes(33'000), Bytes(70'000)};
    for (int call = 0; call < 30; ++call) {
      std::vector<std::string> blobs(random_() % 4);
      for (std::string& blob : blobs) blob = pool[random_() % pool.size()];
      ASSERT_TRUE(Append(blobs).ok());
    }
    v1::Account account;
    account.set_captured(30);
    ASSERT_TRUE(spool_->Finish(account, 0).ok());
    const uint64_t from = round == 0 ? 0 : random_() % 30;
    EXPECT_TRUE(Read({.from = {.sequence = from}}) == Written(from, 30));
    EXPECT_THAT(reader_->losses(), IsEmpty());
    EXPECT_EQ(reader_->end().value().account().captured(), 30);
    EXPECT_EQ(ReadSource(spool_->folder())->run(), "run");
  }
}

TEST_F(RecordingTest, StoresEqualBlobsOnceAndPrivately) {
  Start();
  const std::string weight = Bytes(100'000);
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(Append({weight, weight}).ok());
  EXPECT_LT(BytesOnDisk(), 110'000);
  EXPECT_EQ(fs::status(First()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(spool_->folder()).permissions() & fs::perms::all, fs::perms::owner_all);
}

TEST_F(RecordingTest, ACutAnywhereLosesOnlyTheTornCall) {
  const std::vector<uint64_t> ends = WriteDistinctCalls();
  const std::string whole = Contents(First());
  for (uint64_t size = ends[0]; size < whole.size(); ++size) {
    Replace(First(), whole.substr(0, size));
    const auto torn = std::ranges::upper_bound(ends, size);
    ASSERT_EQ(Read(), Written(0, torn - ends.begin()));
    if (const uint64_t rest = size - torn[-1]; rest > 0) {
      ASSERT_THAT(reader_->losses(), ElementsAre(HasSubstr("tail of " + std::to_string(rest))));
    }
  }
}

TEST_F(RecordingTest, AFlippedBitAnywhereCostsAtMostOneCallAndIsReported) {
  WriteDistinctCalls();
  const std::string whole = Contents(First());
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (random_() % 8)));
    Replace(First(), damaged);
    const Calls read = Read();
    ASSERT_GE(read.size(), 4) << at;
    ASSERT_TRUE(std::ranges::includes(written_, read)) << at;
    ASSERT_THAT(reader_->losses(), ElementsAre(HasSubstr("damaged bytes"))) << at;
  }
}

TEST_F(RecordingTest, ARecordingInsideATensorIsNotTakenForCalls) {
  WriteDistinctCalls();
  const std::string inner = Contents(First());
  Start();
  ASSERT_TRUE(Append({inner}).ok());
  std::string outer = Contents(First());
  outer[outer.find(inner, 1) - 1] ^= 1;
  Replace(First(), outer);
  EXPECT_EQ(Read(), written_);
}

TEST_F(RecordingTest, AGrowingFileGivesEachCallOnceWhateverOrderItsBytesComeIn) {
  WriteDistinctCalls();
  const std::string whole = Contents(First());
  Cursor cursor;
  Calls all;
  for (size_t size = 0; size <= whole.size(); ++size) {
    // As on NFS, where a later page may arrive first.
    std::string visible = whole.substr(0, random_() % 2 == 0 ? size : whole.size());
    visible.replace(size, 8, std::min<size_t>(8, visible.size() - size), '\0');
    Replace(First(), visible);
    for (const auto& call : Read({.from = cursor, .growth = Growth::kPossible})) {
      ASSERT_TRUE(all.insert(call).second);
    }
    ASSERT_THAT(reader_->losses(), IsEmpty());
    cursor = reader_->cursor();
  }
  EXPECT_EQ(all, written_);
}

TEST_F(RecordingTest, RefusesANewerVersion) {
  WriteDistinctCalls();
  Replace(First(), Contents(First()).replace(0, kPreambleBytes, EncodePreamble(kVersion + 1)));
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_THAT(reader_->status().message(), HasSubstr("upgrade opjudge"));
}

TEST_F(RecordingTest, ASpoolStaysUnderItsCapAndKeepsWhatIsUnsettled) {
  constexpr uint64_t kCap = 20'000;
  Start(/*segment_bytes=*/3000, kCap);
  uint64_t settled = 0;
  int refusals = 0;
  for (int step = 0; step < 300; ++step) {
    if (!Append({Bytes(random_() % 2000)}).ok()) {
      ++refusals;
      spool_->Seal();
      settled += random_() % (written_.size() - settled + 1);
      spool_->Discard(settled);
    }
    ASSERT_LE(BytesOnDisk(), kCap);
    ASSERT_EQ(BytesOnDisk(), quota_->used_bytes());
    ASSERT_TRUE(Read({.from = {.sequence = settled}}) == Written(settled, UINT64_MAX));
  }
  EXPECT_GT(refusals, 10);
  EXPECT_TRUE(Append({Bytes(kCap)}, Quota::Cap::kLifted).ok());
  ASSERT_TRUE(spool_->Finish({}, settled).ok());
  const Calls kept = Read();
  EXPECT_EQ(reader_->end().value().judged_earlier() + kept.size(), written_.size());
}

TEST_F(RecordingTest, AQuotaNeverGrantsTheLastOfADisk) {
  const uint64_t all = fs::space(testing::TempDir()).capacity;
  EXPECT_THAT(Quota(UINT64_MAX).Take(all, testing::TempDir(), Quota::Cap::kLifted).message(),
              HasSubstr("nearly full"));
}

// The entry point checks its own invariants.
TEST_F(RecordingTest, SurvivesMutations) {
  WriteDistinctCalls();
  v1::Call call;
  v1::Blob& blob = *call.add_blobs();
  blob.set_offset(kPreambleBytes + kFrameHeadBytes);
  blob.set_size(3);
  blob.set_hash(View(DigestOf("xyz")));
  const std::vector<std::string> seeds = {Contents(First()),
                                          "\2xyz\xFF\xFE\3" + call.SerializeAsString()};
  for (int round = 0; round < 2000; ++round) {
    std::string input = seeds[round % 2];
    for (int edits = 1 + round % 5; edits > 0; --edits) {
      input.replace(random_() % (input.size() + 1), random_() % 3, Bytes(random_() % 3));
    }
    ASSERT_EQ(LLVMFuzzerTestOneInput(reinterpret_cast<uint8_t*>(input.data()), input.size()), 0);
  }
}

}  // namespace
}  // namespace opjudge::recording
