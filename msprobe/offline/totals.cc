#include "msprobe/offline/totals.h"

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "msprobe/offline/api_result.h"

namespace opjudge::msprobe {
namespace {

constexpr uint64_t kShownUnchecked = 5;

}  // namespace

void Totals::Add(const ApiResult& api) {
  Count(api);
  if (api.message.starts_with(kUncheckedMark) && ++unchecked_ <= kShownUnchecked) {
    first_unchecked_.push_back(absl::StrCat(api.name, " is ", api.message));
  }
}

void Totals::AddEarlier(const ApiResult& api) {
  Count(api);
  if (api.message.starts_with(kUncheckedMark)) ++unchecked_earlier_;
}

std::string Totals::Describe() const {
  return absl::StrCat(FormatCount(passed_), " passed, ", FormatCount(warned_), " warned, ",
                      FormatCount(failed_), " failed, ", FormatCount(skipped_), " skipped");
}

std::vector<std::string> Totals::Gaps() const {
  std::vector<std::string> gaps;
  if (unchecked_earlier_ > 0) {
    gaps.push_back(
        absl::StrCat("earlier rows that are marked as unchecked: ", FormatCount(unchecked_earlier_),
                     "; delete them from both files to have them replayed"));
  }
  gaps.insert(gaps.end(), first_unchecked_.begin(), first_unchecked_.end());
  if (unchecked_ > kShownUnchecked) {
    gaps.push_back(
        absl::StrCat(FormatCount(unchecked_ - kShownUnchecked), " more APIs are unchecked"));
  }
  return gaps;
}

void Totals::Count(const ApiResult& api) {
  const auto has = [&](v1::Status status) {
    return api.forward == status || api.backward == status;
  };
  if (has(v1::STATUS_FAIL)) {
    ++failed_;
  } else if (has(v1::STATUS_WARN)) {
    ++warned_;
  } else {
    ++(api.forward == v1::STATUS_PASS ? passed_ : skipped_);
  }
}

}  // namespace opjudge::msprobe
