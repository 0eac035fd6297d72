#include "common/aten/mutation.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace opjudge {
namespace {

constexpr auto kUpdateRunningStatistics = std::to_array<std::string_view>({
    "aten::_batch_norm_impl_index",
    "aten::batch_norm",
    "aten::batch_norm_gather_stats",
    "aten::batch_norm_gather_stats_with_counts",
    "aten::batch_norm_update_stats",
    "aten::cudnn_batch_norm",
    "aten::instance_norm",
    "aten::miopen_batch_norm",
    "aten::native_batch_norm",
});

}  // namespace

bool IsMutated(const c10::FunctionSchema& schema, std::size_t index) {
  const c10::Argument& argument = schema.arguments()[index];
  if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) return true;
  return argument.name().starts_with("running_") &&
         std::ranges::contains(kUpdateRunningStatistics, schema.name());
}

}  // namespace opjudge
