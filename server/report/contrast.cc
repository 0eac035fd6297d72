#include "server/report/contrast.h"

#include <algorithm>
#include <iterator>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "common/text.h"
#include "server/report/names.h"
#include "server/report/outputs.h"

namespace opjudge {
namespace {

constexpr size_t kMaxRememberedValues = size_t{1} << 18;
// A longer list explains nothing.
constexpr size_t kMaxNamedValues = 8;

using Sizes = absl::Span<const int64_t>;

size_t Key(size_t op, v1::Dtype dtype) { return absl::HashOf(op, 'd', dtype); }
size_t Key(size_t op, v1::Phase phase) { return absl::HashOf(op, 'p', phase); }
size_t Key(size_t op, uint32_t rank) { return absl::HashOf(op, 'r', rank); }
size_t Key(size_t op, bool strided) { return absl::HashOf(op, 'c', strided); }
size_t Key(size_t op, Sizes shape) { return absl::HashOf(op, 's', shape); }

template <typename T>
void KeepLeast(std::set<T>& values, T value) {
  values.insert(std::move(value));
  if (values.size() > Traits::kMaxValues) values.erase(std::prev(values.end()));
}

}  // namespace

void Traits::Add(const v1::Verdict& verdict) {
  const v1::Output& output = FirstOutput(verdict);
  KeepLeast(dtypes, output.dtype());
  strided.insert(verdict.strided_input());
  KeepLeast(phases, verdict.origin().phase());
  KeepLeast(ranks, verdict.origin().rank());
  KeepLeast(shapes, Shape(output.shape().begin(), output.shape().end()));
  first_step = std::min(first_step, verdict.origin().step());
}

void Traits::Add(const Traits& other) {
  const auto merge = [](const auto& from, auto& to) {
    for (const auto& value : from) KeepLeast(to, value);
  };
  merge(other.dtypes, dtypes);
  merge(other.strided, strided);
  merge(other.phases, phases);
  merge(other.ranks, ranks);
  merge(other.shapes, shapes);
  first_step = std::min(first_step, other.first_step);
}

std::string FormatShape(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

void Contrast::AddPass(const v1::Verdict& verdict) {
  if (values_.size() >= kMaxRememberedValues) return;
  const v1::Origin& origin = verdict.origin();
  const size_t op = absl::HashOf(std::string_view(origin.op()));
  Passes& passes = passes_[op];
  ++passes.count;
  passes.last_step = std::max(passes.last_step, origin.step());
  const v1::Output& output = FirstOutput(verdict);
  values_.insert({Key(op, output.dtype()), Key(op, origin.phase()), Key(op, origin.rank()),
                  Key(op, Sizes(output.shape())), Key(op, verdict.strided_input())});
}

std::string Contrast::Describe(std::string_view op, std::string_view verb,
                               const Traits& failing) const {
  const size_t hash = absl::HashOf(op);
  const auto passes = passes_.find(hash);
  if (passes == passes_.end() || values_.size() >= kMaxRememberedValues) return "";

  std::vector<std::string> traits;
  const auto consider = [&](std::string_view label, const auto& values, const auto& format) {
    const auto passes_too = [&](const auto& value) { return values_.contains(Key(hash, value)); };
    if (values.size() > kMaxNamedValues || std::ranges::any_of(values, passes_too)) return;
    const auto append = [&](std::string* out, const auto& value) {
      absl::StrAppend(out, format(value));
    };
    traits.push_back(absl::StrCat(label, absl::StrJoin(values, " or ", append)));
  };
  consider("in ", failing.dtypes, EnumName<v1::Dtype>);
  consider("with ", failing.strided,
           [](bool strided) { return strided ? "non-contiguous inputs" : "contiguous inputs"; });
  consider("on rank ", failing.ranks, [](uint32_t rank) { return rank; });
  consider("in phase ", failing.phases, EnumName<v1::Phase>);
  if (failing.first_step > passes->second.last_step) {
    traits.push_back(absl::StrCat("from step ", failing.first_step, " on"));
  }
  // Shapes differ by chance wherever something else does.
  if (traits.empty()) consider("with shape ", failing.shapes, FormatShape);
  if (traits.empty()) return "";
  return absl::StrCat(verb, " only ", absl::StrJoin(traits, " and "), "; ",
                      CountOf(passes->second.count, "other call passes", "other calls pass"));
}

}  // namespace opjudge
