#include "msprobe/offline/dump.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <string_view>
#include <system_error>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"
#include "rapidjson/error/en.h"
#include "rapidjson/filereadstream.h"
#include "rapidjson/reader.h"

namespace opjudge::msprobe {
namespace {

constexpr unsigned kParseFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag |
                                 rapidjson::kParseNumbersAsStringsFlag;
constexpr size_t kBufferBytes = size_t{64} << 10;
constexpr size_t kShownNameBytes = 100;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// How many objects and arrays are open around a key.
constexpr int kTopLevel = 1;
constexpr int kInData = 2;
constexpr int kInEntry = 3;

constexpr auto kKeysOfValues =
    std::to_array<std::string_view>({"Max", "Min", "Mean", "Norm", "Max_except_inf_nan",
                                     "Min_except_inf_nan", "md5", "data_name", "datapath"});

// RapidJSON calls the methods that hide those of its base.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
class Indexer : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Indexer> {
 public:
  Indexer(const rapidjson::FileReadStream& stream, Dump& dump) : stream_(stream), dump_(dump) {}

  bool Default() { return Sign("null"); }
  bool Bool(bool value) { return Sign(value ? "true" : "false"); }
  bool StartArray() { return Open("["); }
  bool EndArray(rapidjson::SizeType /*items*/) { return Close(); }
  bool StartObject() { return Open("{"); }

  bool EndObject(rapidjson::SizeType /*members*/) {
    if (depth_ == kInEntry && entry_ != nullptr) {
      entry_->state = DumpEntry::State::kWhole;
      // The reader may not have taken the closing brace yet.
      entry_->size = stream_.Tell() + 1 - entry_->offset;
      entry_->signature = std::hash<std::string>()(signature_);
    }
    return Close();
  }

  // Numbers come here too.
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    if (depth_ == kTopLevel && section_ == "dump_data_dir") dump_.dump_data_dir = text;
    if (depth_ == kTopLevel && section_ == "framework") framework_ = text;
    return Sign({text, length});
  }

  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view key(text, length);
    if (depth_ == kTopLevel) {
      section_ = key;
      entry_ = nullptr;
    }
    if (depth_ == kInData && section_ == "data") BeginEntry(key);
    if (depth_ == kInEntry) in_arguments_ = key == "input_args" || key == "input_kwargs";
    skips_value_ = std::ranges::contains(kKeysOfValues, key);
    return skips_value_ || Sign(key);
  }

  const std::string& framework() const { return framework_; }
  // The names that are neither a forward's, a backward's nor a module's.
  uint64_t strays() const { return strays_; }
  const std::string& first_stray() const { return first_stray_; }

 private:
  bool Open(std::string_view bracket) {
    Sign(bracket);
    ++depth_;
    return true;
  }

  bool Close() {
    --depth_;
    return Sign("]");
  }

  bool Sign(std::string_view token) {
    if (!std::exchange(skips_value_, false) && entry_ != nullptr && in_arguments_) {
      absl::StrAppend(&signature_, token.size(), ":", token);
    }
    return true;
  }

  void BeginEntry(std::string_view name) {
    entry_ = nullptr;
    signature_.clear();
    in_arguments_ = false;
    if (name.contains("Module")) return;
    const bool is_forward = absl::ConsumeSuffix(&name, ".forward");
    if (!is_forward && !absl::ConsumeSuffix(&name, ".backward")) {
      if (strays_++ == 0) first_stray_ = Shorten(name, kShownNameBytes);
      return;
    }
    const auto [place, is_new] = places_.try_emplace(name, dump_.apis.size());
    if (is_new) dump_.apis.push_back({std::string(name)});
    DumpedApi& api = dump_.apis[place->second];
    entry_ = is_forward ? &api.forward : &api.backward;
    *entry_ = {DumpEntry::State::kBroken, stream_.Tell()};
  }

  const rapidjson::FileReadStream& stream_;
  Dump& dump_;
  absl::flat_hash_map<std::string, size_t> places_;
  int depth_ = 0;
  std::string section_;
  std::string framework_ = "pytorch";
  uint64_t strays_ = 0;
  std::string first_stray_;

  DumpEntry* entry_ = nullptr;
  std::string signature_;
  bool in_arguments_ = false;
  bool skips_value_ = false;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

std::string DescribeDamage(const rapidjson::ParseResult& result, bool at_end) {
  if (result.Code() == rapidjson::kParseErrorDocumentEmpty) return "is empty";
  if (at_end) return absl::StrCat("is truncated after ", FormatCount(result.Offset()), " bytes");
  return absl::StrCat("is not JSON in UTF-8 from byte ", FormatCount(result.Offset()), " on (",
                      absl::StripSuffix(rapidjson::GetParseError_En(result.Code()), "."), ")");
}

}  // namespace

absl::StatusOr<Dump> Dump::Read(const std::filesystem::path& path) {
  const auto refuse = [&](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(path.native(), " ", parts...));
  };
  constexpr std::string_view kCure =
      "; give -api_info the dump.json of one step and rank, in UTF-8";
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(path, error);
  if (error) return refuse("is no readable file (", error.message(), ")", kCure);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (file == nullptr) return refuse("cannot be read (", std::strerror(errno), ")", kCure);

  std::vector<char> buffer(kBufferBytes);
  rapidjson::FileReadStream stream(file.get(), buffer.data(), buffer.size());
  for (const char byte : kByteOrderMark) {
    if (stream.Peek() == byte) stream.Take();
  }
  Dump dump{.path = path};
  Indexer indexer(stream, dump);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kParseFlags>(stream, indexer);
  const std::string damage = result.IsError() ? DescribeDamage(result, stream.Tell() >= bytes) : "";

  if (indexer.framework() != "pytorch") {
    return refuse("is a dump of ", Shorten(indexer.framework(), kShownNameBytes),
                  "; only those of pytorch can be replayed");
  }
  std::erase_if(dump.apis, [](const DumpedApi& api) {
    return api.forward.state == DumpEntry::State::kAbsent;
  });
  if (dump.apis.empty()) {
    return damage.empty() ? refuse("has no forward API", kCure, ", made at the level L1 or mix")
                          : refuse(damage, kCure);
  }
  if (!damage.empty()) {
    // Any of them may have had its backward in what is lost.
    for (DumpedApi& api : dump.apis) {
      if (api.backward.state == DumpEntry::State::kAbsent)
        api.backward.state = DumpEntry::State::kBroken;
    }
    dump.gaps.push_back(absl::StrCat(path.native(), " ", damage,
                                     ", so later entries are missing; copy or dump it again"));
  }
  if (indexer.strays() > 0) {
    dump.gaps.push_back(absl::StrCat(
        path.native(), " has entries that end in neither .forward nor .backward (",
        FormatCount(indexer.strays()), ", such as '", indexer.first_stray(), "'); remove them"));
  }
  return dump;
}

}  // namespace opjudge::msprobe
