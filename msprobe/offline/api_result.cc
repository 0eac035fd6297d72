#include "msprobe/offline/api_result.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/gravity.h"
#include "msprobe/csv/rank_tables.h"
#include "server/sink/cause.h"

namespace opjudge::msprobe {
namespace {

std::string MessageOf(const v1::Verdict& verdict) {
  return verdict.reason().empty()
             ? ""
             : absl::StrCat(CausePrefix(verdict), verdict.origin().op(), ": ", verdict.reason());
}

const v1::Output* FindOutput(const v1::Verdict& verdict, const OutputSource& source) {
  const v1::Output* found = nullptr;
  int twins = source.twins;
  for (const v1::Output& output : verdict.outputs()) {
    const auto& shape = output.shape();
    if (std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()) != source.elements) {
      continue;
    }
    found = &output;
    if (twins-- == 0) break;
  }
  return found;
}

OutputResult RowOf(const Direction& direction, const std::optional<OutputSource>& source,
                   std::string_view why_none) {
  if (!source) return {.message = std::string(why_none)};
  const v1::Verdict& verdict = direction.verdicts[source->call];
  const v1::Output* output = FindOutput(verdict, *source);
  if (output == nullptr || source->elements == 0) return {.message = "it has no values to compare"};
  OutputResult row{*output, verdict.status(), MessageOf(verdict)};
  row.output.mutable_shape()->Assign(source->shape.begin(), source->shape.end());
  return row;
}

struct Judgement {
  v1::Status status = v1::STATUS_UNSPECIFIED;
  // Why it is a skip.
  std::string message;
  std::vector<OutputResult> rows;
};

Judgement Judge(const Direction& direction, std::string_view why_none) {
  const v1::Verdict* gravest = GravestOf(direction);
  // A call may have gone wrong before the API gave up.
  const bool found_fault =
      gravest != nullptr && Gravity(gravest->status()) > Gravity(v1::STATUS_SKIP);
  if (!direction.skip.empty() && !found_fault) return {v1::STATUS_SKIP, direction.skip};

  Judgement judgement;
  for (const auto& source : direction.outputs) {
    judgement.rows.push_back(RowOf(direction, source, why_none));
  }
  if (gravest == nullptr) {
    if (judgement.rows.empty()) return {};
    judgement.status = v1::STATUS_SKIP;
    judgement.message = judgement.rows.front().message;
    return judgement;
  }
  judgement.status = gravest->status();
  if (judgement.status == v1::STATUS_SKIP) judgement.message = MessageOf(*gravest);

  // The details must show a call that went wrong on the way, though it made no output.
  const auto shows_it = [&](const OutputResult& row) {
    return row.status == judgement.status && row.output.dtype() != v1::DTYPE_UNSPECIFIED;
  };
  if (judgement.status != v1::STATUS_PASS && std::ranges::none_of(judgement.rows, shows_it)) {
    auto row = std::ranges::find_if(judgement.rows, [](const OutputResult& candidate) {
      return candidate.status != v1::STATUS_SKIP;
    });
    if (row == judgement.rows.end()) row = judgement.rows.emplace(row);
    *row = {gravest->outputs().empty() ? v1::Output() : gravest->outputs(0), judgement.status,
            MessageOf(*gravest)};
  }
  return judgement;
}

}  // namespace

const v1::Verdict* GravestOf(const Direction& direction) {
  const v1::Verdict* gravest = nullptr;
  for (const v1::Verdict& verdict : direction.verdicts) {
    if (verdict.cause() == v1::CAUSE_NOTHING_TO_COMPARE) continue;
    if (gravest == nullptr || Gravity(verdict.status()) > Gravity(gravest->status())) {
      gravest = &verdict;
    }
  }
  return gravest;
}

ApiResult ResultOf(const Outcome& outcome) {
  constexpr std::string_view kNoValues = "it computes no values on the device";
  Judgement forward = Judge(outcome.forward, kNoValues);
  if (forward.status == v1::STATUS_UNSPECIFIED) forward = {v1::STATUS_SKIP, std::string(kNoValues)};
  Judgement backward = Judge(outcome.backward, "this input gets no gradient");
  if (!outcome.forward.skip.empty()) backward = {v1::STATUS_SKIP, outcome.forward.skip};
  const std::string& reason = forward.message.empty() ? backward.message : forward.message;
  return {.name = outcome.name,
          .forward = forward.status,
          .backward = backward.status,
          .message = IsIncomplete(outcome) ? absl::StrCat(kUncheckedMark, " ", reason) : reason,
          .forward_outputs = std::move(forward.rows),
          .backward_outputs = std::move(backward.rows)};
}

bool IsIncomplete(const Outcome& outcome) {
  return std::ranges::any_of(
      std::array{&outcome.forward, &outcome.backward}, [](const Direction* direction) {
        return direction->incomplete ||
               std::ranges::any_of(direction->verdicts, [](const v1::Verdict& verdict) {
                 return LeavesCheckIncomplete(verdict.cause());
               });
      });
}

}  // namespace opjudge::msprobe
