// A details file, msprobe's or ours, as the three-way comparison reads it.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/dtype.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge::msprobe {

struct DetailsRow {
  // "Functional.linear.0" of "Functional.linear.0.forward.output.0".
  std::string_view call() const { return std::string_view(name).substr(0, call_size); }

  // msprobe writes no row for a dropout.
  bool is_optional() const { return call().contains("dropout"); }

  // Nothing for a blank cell.
  std::optional<double> operator[](v1::Metric metric) const {
    return filled[metric] ? std::optional(values[metric]) : std::nullopt;
  }

  std::string name;
  // Empty for a pass.
  std::string message;
  // Null if it is blank, or not one of PyTorch's. Python's scalars count as integers.
  const DtypeInfo* dtype = nullptr;
  int64_t elements = 1;
  std::array<double, v1::Metric_ARRAYSIZE> values{};
  std::bitset<v1::Metric_ARRAYSIZE> filled;
  size_t call_size = 0;
  v1::Status status = v1::STATUS_UNSPECIFIED;
  bool backward = false;
};

absl::StatusOr<std::deque<DetailsRow>> ReadDetails(const std::filesystem::path& path);

}  // namespace opjudge::msprobe
