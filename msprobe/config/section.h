// A JSON object of a configuration, which knows the keys that nobody has asked for.
#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "rapidjson/document.h"

namespace opjudge::msprobe {

// Its text goes on from the file's name, and has the cause and the cure.
class BadConfig : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Both give an object, or throw BadConfig.
rapidjson::Document ParseObject(std::string_view bytes);
rapidjson::Document ReadObject(const std::string& path);

// A key that is absent or null has its fallback. A value of the wrong kind throws BadConfig.
class Section {
 public:
  // `object` and `notes` must outlive it. `prefix` comes before each key in a message.
  Section(const rapidjson::Value& object, std::string prefix, std::vector<std::string>& notes);

  Section Child(std::string_view key);
  std::string Text(std::string_view key, std::string_view fallback = "");
  // The first choice is the fallback.
  std::string Choice(std::string_view key, const std::vector<std::string_view>& choices);
  bool Flag(std::string_view key);
  int Integer(std::string_view key, int fallback);
  std::vector<std::string> Texts(std::string_view key);
  rapidjson::Value::ConstArray List(std::string_view key);

  [[noreturn]] void Refuse(std::string_view key, std::string_view cure) const;

  // For a key that is another program's business.
  void PassOver(std::string_view key) { Find(key); }
  void Note(std::string_view key, std::string_view text);
  // Notes that the key has no effect, unless its value is empty, false or -1.
  void NoteIfSet(std::string_view key, std::string_view advice);
  // Last: notes each key that has not been asked for.
  void NoteTheRest();

 private:
  const rapidjson::Value* Find(std::string_view key);

  const rapidjson::Value& object_;
  std::string prefix_;
  std::vector<std::string>& notes_;
  std::set<std::string, std::less<>> asked_;
};

}  // namespace opjudge::msprobe
