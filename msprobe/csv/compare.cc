#include "msprobe/csv/compare.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <future>
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/messages.h"
#include "common/text.h"
#include "msprobe/csv/columns.h"
#include "msprobe/csv/details.h"
#include "msprobe/csv/three_way.h"
#include "msprobe/csv/three_way_rows.h"

namespace opjudge::msprobe {
namespace {

constexpr uint64_t kShownFailures = 12;

// Pairs rows by name. msprobe's online mode repeats its names in each step, and those go in order.
class PeerRows {
 public:
  explicit PeerRows(const std::deque<DetailsRow>& rows) {
    by_name_.reserve(rows.size());
    for (const DetailsRow& row : rows) by_name_[row.name].rows.push_back(&row);
  }

  const DetailsRow* Take(std::string_view name) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return nullptr;
    auto& [rows, taken] = found->second;
    // A check that was resumed may hold a call twice.
    const size_t next = rows.size() == 1 ? 0 : taken;
    ++taken;
    return next < rows.size() ? rows[next] : nullptr;
  }

  // Of the rows that were checked, those whose name the device's file does not have.
  uint64_t CountUntaken() const {
    return std::ranges::count_if(by_name_, [](const auto& entry) {
      const DetailsRow& row = *entry.second.rows.front();
      return entry.second.taken == 0 && row.status != v1::STATUS_SKIP && !row.is_optional();
    });
  }

 private:
  struct Namesakes {
    absl::InlinedVector<const DetailsRow*, 1> rows;
    size_t taken = 0;
  };

  absl::flat_hash_map<std::string_view, Namesakes> by_name_;
};

// Not by `Gravity`: in msprobe's three-way files a pass outweighs a skip.
v1::Status Graver(v1::Status a, v1::Status b) {
  constexpr std::array kOrder = {v1::STATUS_UNSPECIFIED, v1::STATUS_SKIP, v1::STATUS_PASS,
                                 v1::STATUS_FAIL};
  return std::ranges::find(kOrder, a) < std::ranges::find(kOrder, b) ? b : a;
}

// A row of the result file.
struct CallVerdict {
  void Add(const DetailsRow& row, const RowVerdict& verdict) {
    v1::Status& status = row.backward ? backward : forward;
    status = Graver(status, verdict.status);
    if (verdict.status == v1::STATUS_SKIP && skip_reason.empty()) skip_reason = verdict.message;
    if (row.dtype == nullptr || !IsBeyondThreeWay(*row.dtype)) all_without_rule = false;
  }

  void Write(std::string_view name, CsvFile& file) const {
    const bool skipped = forward == v1::STATUS_SKIP || backward == v1::STATUS_SKIP;
    file.Text(name);
    file.Text(StatusWord(forward));
    file.Text(
        StatusWord(all_without_rule && skipped ? Graver(backward, v1::STATUS_SKIP) : backward));
    file.Text(skipped ? skip_reason : "");
    file.EndRow();
  }

  static bool IsBeyondThreeWay(const DtypeInfo& dtype) {
    return dtype.is_inexact() &&
           ChooseCriterion(Standard::kCannL0, "", dtype).method == Method::kNone;
  }

  v1::Status forward = v1::STATUS_UNSPECIFIED;
  v1::Status backward = v1::STATUS_UNSPECIFIED;
  std::string skip_reason;
  bool all_without_rule = true;
};

class Summary {
 public:
  void AddRow(const DetailsRow& row, const RowVerdict& verdict) {
    if (verdict.status == v1::STATUS_FAIL && failed_rows_++ < kShownFailures) {
      std::cout << Printable(absl::StrCat(row.name, "  ", Explain(verdict))) << '\n';
    }
    if (verdict.incomplete && incomplete_rows_++ == 0) {
      first_incomplete_ = absl::StrCat(row.name, ": ", verdict.message);
    }
  }

  void AddCall(const CallVerdict& call) { ++calls_[Graver(call.forward, call.backward)]; }

  int Finish(uint64_t only_in_peer, const FilePair& files) const {
    if (failed_rows_ > kShownFailures) {
      std::cout << "and " << FormatCount(failed_rows_ - kShownFailures) << " more outputs\n";
    }
    std::cout << FormatCount(calls_[v1::STATUS_PASS]) << " APIs passed, "
              << FormatCount(calls_[v1::STATUS_FAIL]) << " failed, "
              << FormatCount(calls_[v1::STATUS_SKIP]) << " skipped\n"
              << Printable(files.result.path().native()) << '\n'
              << Printable(files.details.path().native()) << '\n'
              << std::flush;
    const bool compared_none = calls_[v1::STATUS_PASS] + calls_[v1::STATUS_FAIL] == 0;
    if (incomplete_rows_ > 0) {
      Say(absl::StrCat("outputs that could not be compared: ", FormatCount(incomplete_rows_),
                       ", such as ", first_incomplete_));
    } else if (compared_none) {
      Say("nothing was compared; name details files that hold checked outputs");
    }
    if (only_in_peer > 0) {
      Say(absl::StrCat("outputs that only the peer's file has: ", FormatCount(only_in_peer),
                       "; check the same calls on both"));
    }
    if (failed_rows_ > 0) return kExitCallFailed;
    return incomplete_rows_ + only_in_peer > 0 || compared_none ? kExitMisusedOrIncomplete : 0;
  }

 private:
  std::array<uint64_t, v1::Status_ARRAYSIZE> calls_{};
  uint64_t failed_rows_ = 0;
  uint64_t incomplete_rows_ = 0;
  std::string first_incomplete_;
};

absl::StatusOr<int> Compare(const CompareOptions& options) {
  const absl::Time started = absl::Now();
  auto reading_peer =
      std::async(std::launch::async, [&] { return ReadDetails(options.peer_file); });
  ABSL_ASSIGN_OR_RETURN(const std::deque<DetailsRow> rows, ReadDetails(options.device_file));
  ABSL_ASSIGN_OR_RETURN(const std::deque<DetailsRow> peer_rows, reading_peer.get());
  PeerRows peers(peer_rows);
  const Provenance provenance = FindProvenance(rows, peer_rows);
  if (!provenance.has_levels)
    Say("the device's file is from an msprobe without benchmark levels, so L0 applies");

  ABSL_ASSIGN_OR_RETURN(FilePair files, FilePair::Create(options.folder, kThreeWayLayout, started));
  Summary summary;
  for (auto row = rows.begin(); row != rows.end();) {
    const std::string_view name = row->call();
    CallVerdict call;
    for (; row != rows.end() && row->call() == name; ++row) {
      const DetailsRow* peer = peers.Take(row->name);
      const RowVerdict verdict = JudgeRow(*row, peer, provenance);
      WriteThreeWayRow(*row, peer, verdict, files.details);
      call.Add(*row, verdict);
      summary.AddRow(*row, verdict);
    }
    call.Write(name, files.result);
    summary.AddCall(call);
    ABSL_RETURN_IF_ERROR(files.FlushIfFull());
  }
  ABSL_RETURN_IF_ERROR(files.Flush());
  return summary.Finish(peers.CountUntaken(), files);
}

}  // namespace

int CompareDetails(const CompareOptions& options) {
  const absl::StatusOr<int> exit_status = Compare(options);
  return exit_status.ok() ? *exit_status : Fail(exit_status.status());
}

}  // namespace opjudge::msprobe
