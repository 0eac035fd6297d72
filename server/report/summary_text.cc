// RenderText of summary.h.
#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/left_out_steps.h"
#include "common/text.h"
#include "server/report/names.h"
#include "server/report/summary.h"

namespace opjudge {
namespace {

constexpr size_t kShownGroups = 12;
constexpr size_t kShownPlaces = 4;
constexpr size_t kShownOverflows = 4;
constexpr size_t kShownShapes = 3;
constexpr size_t kShownOperators = 6;
constexpr size_t kShownRankRanges = 8;

constexpr std::string_view kIndent = "      ";

// Parameters of the terminal's "select graphic rendition".
constexpr std::string_view kBold = "1";
constexpr std::string_view kDim = "2";
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kYellow = "1;33";

constexpr std::array<std::pair<v1::TallyKind, std::string_view>, 7> kUncheckedLabels = {{
    {v1::TALLY_KIND_FILTERED, "Left out:"},
    {v1::TALLY_KIND_NOT_VISIBLE, "Not visible:"},
    {v1::TALLY_KIND_CPU_FALLBACK, "Ran on the device's CPU fallback:"},
    {v1::TALLY_KIND_REGION, "Not judged, but for what reached the dispatcher:"},
    {v1::TALLY_KIND_REPLACED, "This run was changed. --fix replaced the results of:"},
    {v1::TALLY_KIND_NOT_REPLACEABLE, "Not replaced, for lack of a reference:"},
    {v1::TALLY_KIND_REPLACEMENT_LOST, "Not replaced, as the server did not answer:"},
}};

template <typename T>
std::span<const T> Head(const std::vector<T>& items, size_t count) {
  return {items.data(), std::min(items.size(), count)};
}

std::string Counted(uint64_t count, std::string_view noun) {
  return CountOf(count, noun, absl::StrCat(noun, "s"));
}

// `uncounted` says that there are others beyond `hidden`.
std::string AndMore(size_t hidden, bool uncounted) {
  if (!uncounted) return absl::StrCat("and ", FormatCount(hidden), " more");
  return absl::StrCat("and at least ", FormatCount(hidden + 1), " more");
}

std::string CauseWords(v1::Cause cause) {
  if (cause == v1::CAUSE_UNSPECIFIED) return "no cause given";
  return absl::StrReplaceAll(EnumName(cause), {{"_", " "}});
}

// An installed package's file is known by its path inside the package.
std::string Source(std::string_view source) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = source.rfind(folder); at != source.npos) {
      source.remove_prefix(at + folder.size());
    }
  }
  return source.empty() ? "an unknown line" : Printable(source);
}

std::string Range(uint64_t first, uint64_t last) {
  return first == last ? absl::StrCat(first) : absl::StrCat(first, "-", last);
}

std::string Steps(const FailureGroup& group) {
  const uint64_t first = group.first.position.step;
  return absl::StrCat(first == group.last_step ? "step " : "steps ", Range(first, group.last_step));
}

std::string Ranks(const FailureGroup& group) {
  std::vector<std::string> ranges;
  auto next = group.ranks.begin();
  while (next != group.ranks.end() && ranges.size() < kShownRankRanges) {
    const uint64_t first = *next;
    uint64_t last = first;
    for (++next; next != group.ranks.end() && *next == last + 1; ++next) ++last;
    ranges.push_back(Range(first, last));
  }
  const size_t hidden = std::distance(next, group.ranks.end());
  return absl::StrCat(
      group.ranks.size() == 1 ? "rank " : "ranks ", absl::StrJoin(ranges, ","),
      hidden > 0 || group.more_ranks ? " " + AndMore(hidden, group.more_ranks) : "");
}

bool CountsSteps(const Unchecked& item) {
  return item.kind == v1::TALLY_KIND_REGION && item.what.ends_with(kWholeSteps);
}

std::string Describe(const Unchecked& item) {
  if (!CountsSteps(item))
    return absl::StrCat(Printable(item.what), " (", FormatCount(item.count), ")");
  return absl::StrCat(Printable(absl::StripSuffix(item.what, kWholeSteps)), " (",
                      Counted(item.count, "step"), ")");
}

std::string Shapes(const FailureGroup& group) {
  std::string text = group.traits.shapes.size() == 1 ? "shape" : "shapes";
  size_t shown = 0;
  for (const Shape& shape : group.traits.shapes) {
    if (shown++ == kShownShapes) return text + " and more";
    absl::StrAppend(&text, " ", FormatShape(shape));
  }
  return text;
}

// What the verdicts lack of all calls.
std::string RestOfCalls(const Summary& summary) {
  std::string text;
  const auto add = [&](uint64_t count, std::string_view words) {
    if (count > 0) absl::StrAppend(&text, ", ", FormatCount(count), words);
  };
  add(summary.judged_earlier(), " judged earlier");
  add(summary.undelivered(), " undelivered");
  add(summary.Total(v1::TALLY_KIND_STALLED), " unchecked");
  add(summary.Total(v1::TALLY_KIND_NO_OVERFLOW), " checked for overflow only");
  add(summary.Total(v1::TALLY_KIND_FILTERED), " left out");
  add(summary.Total(v1::TALLY_KIND_NOT_VISIBLE), " not visible");
  add(summary.Total(v1::TALLY_KIND_CPU_FALLBACK), " on the CPU fallback");
  if (!text.empty()) absl::StrAppend(&text, ", of ", Counted(summary.calls(), "call"));
  uint64_t steps = 0;
  for (const Unchecked& item : summary.UncheckedCounts())
    steps += CountsSteps(item) ? item.count : 0;
  if (steps > 0) absl::StrAppend(&text, "; ", Counted(steps, "step"), " left out");
  return text;
}

class Page {
 public:
  explicit Page(bool colour) : colour_(colour) {}

  void AddFailures(const Summary& summary) {
    AddGroups(Paint(kRed, "FAIL"), summary.Failures(), summary.failed());
    AddGroups(Paint(kYellow, "WARN"), summary.Warnings(), summary.warned());
  }

  void AddOverflow(const FirstOverflow& first, bool is_earliest) {
    const v1::Origin& origin = first.origin;
    Line(Paint(first.kind == v1::OVERFLOW_KERNEL ? kRed : kYellow, "OVERFLOW"),
         "  NaN or infinity ", is_earliest ? "first" : "also", " appeared in ",
         Paint(kBold, Printable(origin.op())), " (", EnumName(first.dtype), ", ",
         EnumName(origin.phase()), ") in step ", origin.step(), " on rank ", origin.rank());
    AddSite(origin);
    Line(kIndent, first.Explanation());
    Line(kIndent,
         Paint(kDim, absl::StrCat("call ", Printable(first.id), "; ", Counted(first.count, "call"),
                                  " of this operator did so")));
    Line();
  }

  void AddSkips(const Summary& summary) {
    const std::vector<const SkipGroup*> groups = summary.Skips();
    uint64_t hidden = summary.skipped();
    for (const SkipGroup* group : Head(groups, kShownGroups)) {
      AddSkip(*group);
      hidden -= group->count;
    }
    AddRemainder(Paint(kYellow, "SKIP"), hidden);
  }

  void AddUnchecked(const Summary& summary) {
    const std::vector<Unchecked> counts = summary.UncheckedCounts();
    const size_t size_before = text_.size();
    for (const auto& [kind, label] : kUncheckedLabels) {
      std::vector<std::string> items;
      for (const Unchecked& item : counts) {
        const v1::TallyKind shown_as = CountsSteps(item) ? v1::TALLY_KIND_FILTERED : item.kind;
        if (shown_as == kind) items.push_back(Describe(item));
      }
      if (items.empty()) continue;
      if (const size_t all = items.size(); all > kShownOperators + 1) {
        items.resize(kShownOperators);
        items.push_back(AndMore(all - kShownOperators, false));
      }
      Line(Paint(kYellow, label), " ", absl::StrJoin(items, ", "));
    }
    if (text_.size() > size_before) Line();
  }

  void AddLastCalls(const Summary& summary) {
    for (const auto& [origin, returned] : summary.last_calls()) {
      const std::string ended =
          Paint(kYellow, absl::StrCat("Rank ", origin.rank(), " ended abruptly"));
      if (origin.op() == kUnwatchedCall) {
        Line(ended, " in step ", origin.step(), ", which was left out");
        Line();
        continue;
      }
      Line(ended, returned ? " after " : " inside ", Paint(kBold, Printable(origin.op())),
           ", the last call that began (step ", origin.step(), ", ", EnumName(origin.phase()), ")");
      AddSite(origin);
      Line();
    }
  }

  void AddTotals(const Summary& summary, std::string_view run) {
    const std::string recorded = FormatCount(summary.recorded()) + " recorded";
    Line("Run ", Printable(run), ": ", summary.recorded() > 0 ? recorded : Verdicts(summary),
         RestOfCalls(summary));
    for (const std::string& gap : summary.Gaps()) Line(Paint(kYellow, "Incomplete:"), " ", gap);
  }

  void AddGroup(std::string_view label, const FailureGroup& group) {
    const std::string_view dtype = EnumName(group.dtype);
    Line(label, "  ", Paint(kBold, Printable(group.first.op)), " (", dtype,
         dtype.empty() ? "" : ", ", CauseWords(group.cause), "): ", Counted(group.count, "call"),
         " in ", Steps(group), " on ", Ranks(group));
    AddPlaces(group);
    if (!group.first.reason.empty()) Line(kIndent, Printable(group.first.reason));
    if (!group.contrast.empty()) Line(kIndent, group.contrast);
    Line(kIndent,
         Paint(kDim, absl::StrCat(Shapes(group), "; first call: ", Printable(group.first.id))));
    if (!group.repro_command.empty())
      Line(kIndent, "to reproduce: ", Printable(group.repro_command));
    Line();
  }

  const std::string& text() const { return text_; }

 private:
  std::string Verdicts(const Summary& summary) const {
    const bool clean = summary.failed() == 0 && summary.complete();
    const std::string passed = FormatCount(summary.passed()) + " passed";
    const std::string failed = FormatCount(summary.failed()) + " failed";
    const std::string warned = FormatCount(summary.warned()) + " warned";
    return absl::StrCat(clean ? Paint(kGreen, passed) : passed, ", ",
                        summary.warned() > 0 ? Paint(kYellow, warned) + ", " : "",
                        summary.failed() > 0 ? Paint(kRed, failed) : failed, ", ",
                        FormatCount(summary.skipped()), " skipped");
  }

  void AddGroups(std::string_view label, const std::vector<FailureGroup>& groups, uint64_t calls) {
    for (const FailureGroup& group : Head(groups, kShownGroups)) {
      AddGroup(label, group);
      calls -= group.count;
    }
    AddRemainder(label, calls);
  }

  void AddSite(const v1::Origin& origin) {
    Line(kIndent, "at ", Printable(origin.module()), origin.module().empty() ? "" : "  ",
         Source(origin.source()));
  }

  void AddPlaces(const FailureGroup& group) {
    const std::vector<const Place*> places = group.SortedPlaces();
    const auto shown = Head(places, kShownPlaces);
    size_t width = 0;
    for (const Place* place : shown) width = std::max(width, Printable(place->module).size());
    for (const Place* place : shown) {
      std::string module = Printable(place->module);
      if (width > 0) module.resize(width + 2, ' ');
      const std::string_view phase = EnumName(place->phase);
      Line(kIndent, "at ", module, Source(place->source),
           phase.empty() ? "" : absl::StrCat(" (", phase, ")"));
    }
    if (places.size() > shown.size() || group.more_places) {
      Line(kIndent, AndMore(places.size() - shown.size(), group.more_places));
    }
  }

  void AddSkip(const SkipGroup& group) {
    Line(Paint(kYellow, "SKIP"), "  ", CauseWords(group.cause), ": ", Counted(group.count, "call"));
    const auto operators = group.SortedOperators();
    std::vector<std::string> items;
    for (const auto& [op, count] : Head(operators, kShownOperators)) {
      items.push_back(absl::StrCat(Printable(op), " (", FormatCount(count), ")"));
    }
    if (operators.size() > items.size() || group.more_operators) {
      items.push_back(AndMore(operators.size() - items.size(), group.more_operators));
    }
    Line(kIndent, absl::StrJoin(items, ", "));
    if (!group.first.reason.empty()) {
      const bool ambiguous = operators.size() > 1 && !group.first.reason.contains(group.first.op);
      Line(kIndent, Paint(kDim, Printable(absl::StrCat(ambiguous ? group.first.op + ": " : "",
                                                       group.first.reason))));
    }
    Line();
  }

  void AddRemainder(std::string_view label, uint64_t calls) {
    if (calls == 0) return;
    Line(label, "  ", Counted(calls, "more call"), "; `opjudge report --format json` lists all");
    Line();
  }

  std::string Paint(std::string_view style, std::string_view text) const {
    return colour_ ? absl::StrCat("\033[", style, "m", text, "\033[0m") : std::string(text);
  }

  void Line(const auto&... parts) { absl::StrAppend(&text_, parts..., "\n"); }

  bool colour_;
  std::string text_;
};

}  // namespace

std::string RenderFinding(const FailureGroup& group, std::string_view label) {
  Page page(/*colour=*/false);
  page.AddGroup(label, group);
  return page.text();
}

std::string RenderText(const Summary& summary, std::string_view run, bool colour) {
  Page page(colour);
  page.AddFailures(summary);
  const std::vector<FirstOverflow> overflows = summary.FirstOverflows();
  for (const FirstOverflow& first : Head(overflows, kShownOverflows))
    page.AddOverflow(first, &first == overflows.data());
  page.AddSkips(summary);
  page.AddUnchecked(summary);
  page.AddLastCalls(summary);
  page.AddTotals(summary, run);
  return page.text();
}

}  // namespace opjudge
