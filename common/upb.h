// Small conveniences for Protobuf's C runtime.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "upb/base/string_view.h"
#include "upb/mem/arena.h"

namespace opjudge {

struct ArenaDeleter {
  void operator()(upb_Arena* arena) const { upb_Arena_Free(arena); }
};
using Arena = std::unique_ptr<upb_Arena, ArenaDeleter>;

// Its first block holds an ordinary call.
inline Arena NewArena() { return Arena(upb_Arena_NewSized(4096)); }

inline std::string_view View(upb_StringView text) { return {text.data, text.size}; }

// The text is not copied, and must outlive the message that gets it.
inline upb_StringView Borrow(std::string_view text) { return {text.data(), text.size()}; }

inline upb_StringView CopyInto(upb_Arena* arena, std::string_view text) {
  auto* copy = static_cast<char*>(upb_Arena_Malloc(arena, text.size()));
  return {copy, text.copy(copy, text.size())};
}

// A repeated field as a range: `Items(opjudge_v1_Call_blobs, call)`.
template <typename Item, typename Message>
std::span<const Item> Items(const Item* (*field)(const Message*, std::size_t*),
                            const Message* message) {
  std::size_t size = 0;
  const Item* items = field(message, &size);
  return {items, size};
}

}  // namespace opjudge
