#include "msprobe/config/section.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "rapidjson/encodedstream.h"
#include "rapidjson/error/en.h"
#include "rapidjson/memorystream.h"

namespace opjudge::msprobe {
namespace {

using rapidjson::Value;

constexpr std::streamsize kMaxBytes = 1 << 20;

std::string_view View(const Value& text) { return {text.GetString(), text.GetStringLength()}; }

// A path or a command's argument would end at a NUL.
bool IsText(const Value& value) { return value.IsString() && !View(value).contains('\0'); }

bool IsBlank(const Value& value) {
  return value.IsFalse() || value == "" || value == -1 || (value.IsArray() && value.Empty());
}

std::string Quote(std::string_view text) { return absl::StrCat("\"", text, "\""); }

}  // namespace

rapidjson::Document ParseObject(std::string_view bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> text(memory);
  rapidjson::Document document;
  document.ParseStream<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag,
                       rapidjson::AutoUTF<unsigned>>(text);
  if (document.HasParseError()) {
    const auto line = 1 + std::ranges::count(bytes.substr(0, document.GetErrorOffset()), '\n');
    std::string cause(absl::StripSuffix(GetParseError_En(document.GetParseError()), "."));
    cause[0] = absl::ascii_tolower(cause[0]);
    throw BadConfig(absl::StrCat("line ", line, " is not JSON (", cause,
                                 "); correct it, with no comment and no comma before a closing "
                                 "bracket, and save it as UTF-8"));
  }
  if (!document.IsObject()) throw BadConfig("it is no JSON object; write {\"task\": ...}");
  return document;
}

rapidjson::Document ReadObject(const std::string& path) {
  std::ifstream file(path);
  std::string bytes(kMaxBytes + 1, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  if (!file.is_open() || file.bad()) {
    throw BadConfig(absl::StrCat(std::strerror(errno), "; check the configuration's path"));
  }
  if (file.gcount() > kMaxBytes) {
    throw BadConfig("it is larger than 1 MiB; check the configuration's path");
  }
  return ParseObject(std::string_view(bytes.data(), file.gcount()));
}

Section::Section(const Value& object, std::string prefix, std::vector<std::string>& notes)
    : object_(object), prefix_(std::move(prefix)), notes_(notes) {
  std::set<std::string_view> keys;
  for (const auto& member : object_.GetObject()) {
    if (!keys.insert(View(member.name)).second) {
      throw BadConfig(absl::StrCat(prefix_, View(member.name), " is given twice; keep one"));
    }
  }
}

Section Section::Child(std::string_view key) {
  static const auto* const kEmpty = new Value(rapidjson::kObjectType);
  const Value* value = Find(key);
  if (value != nullptr && !value->IsObject()) Refuse(key, "give an object in { }");
  return {value != nullptr ? *value : *kEmpty, absl::StrCat(prefix_, key, "."), notes_};
}

std::string Section::Text(std::string_view key, std::string_view fallback) {
  const Value* value = Find(key);
  if (value != nullptr && !IsText(*value)) Refuse(key, "give text in double quotes");
  return std::string(value != nullptr ? View(*value) : fallback);
}

std::string Section::Choice(std::string_view key, const std::vector<std::string_view>& choices) {
  const Value* value = Find(key);
  if (value == nullptr) return std::string(choices.front());
  if (!value->IsString() || !std::ranges::contains(choices, View(*value))) {
    Refuse(key, absl::StrCat("give \"", absl::StrJoin(choices, "\" or \""), "\""));
  }
  return std::string(View(*value));
}

bool Section::Flag(std::string_view key) {
  const Value* value = Find(key);
  if (value != nullptr && !value->IsBool()) Refuse(key, "give true or false, without quotes");
  return value != nullptr && value->GetBool();
}

int Section::Integer(std::string_view key, int fallback) {
  const Value* value = Find(key);
  if (value != nullptr && !value->IsInt()) Refuse(key, "give a whole number, without quotes");
  return value != nullptr ? value->GetInt() : fallback;
}

std::vector<std::string> Section::Texts(std::string_view key) {
  std::vector<std::string> texts;
  for (const Value& item : List(key)) {
    if (!IsText(item) || IsBlank(item)) Refuse(key, "give a list of names in double quotes");
    texts.emplace_back(View(item));
  }
  return texts;
}

Value::ConstArray Section::List(std::string_view key) {
  static const auto* const kEmpty = new Value(rapidjson::kArrayType);
  const Value* value = Find(key);
  if (value != nullptr && !value->IsArray()) Refuse(key, "give a list in [ ]");
  return (value != nullptr ? *value : *kEmpty).GetArray();
}

void Section::Refuse(std::string_view key, std::string_view cure) const {
  const auto member = object_.FindMember(Value(rapidjson::StringRef(key.data(), key.size())));
  std::string problem = "has a wrong value";
  if (member == object_.MemberEnd()) {
    problem = "is missing";
  } else if (member->value.IsString()) {
    problem = "cannot be " + Quote(View(member->value));
  } else if (member->value.IsInt()) {
    problem = absl::StrCat("cannot be ", member->value.GetInt());
  }
  throw BadConfig(absl::StrCat(prefix_, key, " ", problem, "; ", cure));
}

void Section::Note(std::string_view key, std::string_view text) {
  notes_.push_back(absl::StrCat(prefix_, key, " ", text));
}

void Section::NoteIfSet(std::string_view key, std::string_view advice) {
  if (const Value* value = Find(key); value != nullptr && !IsBlank(*value)) {
    Note(key, absl::StrCat("has no effect; ", advice));
  }
}

void Section::NoteTheRest() {
  for (const auto& member : object_.GetObject()) {
    if (asked_.contains(View(member.name))) continue;
    Note(View(member.name), "is not supported, and has no effect; correct or remove it");
  }
}

const Value* Section::Find(std::string_view key) {
  asked_.emplace(key);
  const auto member = object_.FindMember(Value(rapidjson::StringRef(key.data(), key.size())));
  return member == object_.MemberEnd() || member->value.IsNull() ? nullptr : &member->value;
}

}  // namespace opjudge::msprobe
