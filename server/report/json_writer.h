#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/text.h"

namespace opjudge {

// One of RapidJSON's writers, made to give valid JSON for any bytes and any number.
template <typename Writer>
class JsonWriter : public Writer {
 public:
  using Writer::Writer;

  // A key or a value.
  void Text(std::string_view text) {
    if (IsUtf8(text)) {
      this->String(text.empty() ? "" : text.data(), text.size());
    } else {
      const std::string valid = ToUtf8(text);
      this->String(valid.data(), valid.size());
    }
  }

  void Number(double number) { std::isfinite(number) ? this->Double(number) : this->Null(); }

  // `key` must be ASCII.
  void Field(std::string_view key, std::string_view text) {
    this->Key(key.data(), key.size());
    Text(text);
  }

  void Array(const char* key, const auto& items, const auto& write_item) {
    this->Key(key);
    this->StartArray();
    for (const auto& item : items) write_item(item);
    this->EndArray();
  }

  void Field(std::string_view key, uint64_t number) {
    this->Key(key.data(), key.size());
    this->Uint64(number);
  }
};

}  // namespace opjudge
