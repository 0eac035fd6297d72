// Finds what sets an operator's failing calls apart from its passing ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

using Shape = std::vector<int64_t>;

// The values that some calls have. Dtypes and shapes are those of the first output.
struct Traits {
  // A set that has reached this size may lack values. It keeps the least, so that the order of
  // the verdicts does not matter.
  static constexpr size_t kMaxValues = 32;

  void Add(const v1::Verdict& verdict);
  void Add(const Traits& other);

  std::set<v1::Dtype> dtypes;
  std::set<v1::Phase> phases;
  std::set<uint32_t> ranks;
  std::set<Shape> shapes;
  // Whether an input is not contiguous.
  std::set<bool> strided;
  uint64_t first_step = std::numeric_limits<uint64_t>::max();
};

// Such as "[4, 128]".
std::string FormatShape(const Shape& shape);

// Remembers the passing calls, in bounded memory. Not thread-safe.
class Contrast {
 public:
  void AddPass(const v1::Verdict& verdict);

  // Such as "fails only in bfloat16; 12 other calls pass", where `verb` is the first word. Empty if
  // nothing separates the two, or if that is not certain.
  std::string Describe(std::string_view op, std::string_view verb, const Traits& failing) const;

 private:
  struct Passes {
    uint64_t count = 0;
    uint64_t last_step = 0;
  };

  // Both by hashes: of the operator, and of the operator with one trait's value.
  absl::flat_hash_map<size_t, Passes> passes_;
  absl::flat_hash_set<size_t> values_;
};

}  // namespace opjudge
