// Enums travel by name, since their numbers may differ between PyTorch versions.
#pragma once

#include <c10/core/Layout.h>
#include <c10/core/MemoryFormat.h>

#include <array>
#include <string_view>
#include <utility>

namespace opjudge {

inline constexpr std::string_view kStridedLayout = "strided";

using NamedMemoryFormat = std::pair<c10::MemoryFormat, std::string_view>;

inline constexpr auto kMemoryFormats = std::to_array<NamedMemoryFormat>({
    {c10::MemoryFormat::Contiguous, "contiguous_format"},
    {c10::MemoryFormat::Preserve, "preserve_format"},
    {c10::MemoryFormat::ChannelsLast, "channels_last"},
    {c10::MemoryFormat::ChannelsLast3d, "channels_last_3d"},
});

}  // namespace opjudge
