#include "server/sink/sql_verdicts.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/sink/counts.h"
#include "server/sink/sql_runs.h"

namespace opjudge::sql {
namespace {

// From the columns after `client`.
bool Decode(const Row& row, v1::Verdict& verdict) {
  if (!verdict.ParseFromString(row.Text(10))) return false;
  v1::Origin& origin = *verdict.mutable_origin();
  origin.set_sequence(row.Integer(0));
  origin.set_op(row.Text(1));
  origin.set_rank(row.Integer(2));
  origin.set_step(row.Integer(3));
  origin.set_phase(static_cast<v1::Phase>(row.Integer(4)));
  origin.set_module(row.Text(5));
  origin.set_source(row.Text(6));
  verdict.set_status(static_cast<v1::Status>(row.Integer(7)));
  verdict.set_cause(static_cast<v1::Cause>(row.Integer(8)));
  verdict.set_reason(row.Text(9));
  return true;
}

// The fields that have no column of their own.
void CopyDetails(const v1::Verdict& from, v1::Verdict& to) {
  *to.mutable_outputs() = from.outputs();
  to.set_strided_input(from.strided_input());
  to.set_overflow(from.overflow());
  to.set_reproducible(from.reproducible());
  to.clear_error_map();
  if (from.has_error_map()) *to.mutable_error_map() = from.error_map();
}

// The origin may be borrowed, and is the same.
void CopyAllButOrigin(const v1::Verdict& from, v1::Verdict& to) {
  to.set_status(from.status());
  to.set_cause(from.cause());
  to.set_reason(from.reason());
  CopyDetails(from, to);
}

}  // namespace

VerdictEncoder::Columns VerdictEncoder::Encode(const Sink::Entry& entry) {
  const v1::Verdict& verdict = *entry.verdict;
  const v1::Origin& origin = verdict.origin();
  CopyDetails(verdict, details_);
  // A verdict has come in a message, so it fits into one.
  (void)details_.SerializeToString(&bytes_);
  return {entry.client,
          static_cast<int64_t>(origin.sequence()),
          origin.op(),
          int64_t{origin.rank()},
          static_cast<int64_t>(origin.step()),
          int64_t{origin.phase()},
          origin.module(),
          origin.source(),
          int64_t{verdict.status()},
          int64_t{verdict.cause()},
          verdict.reason(),
          Bytes{bytes_}};
}

std::vector<Increments> CountNew(std::span<const Sink::Entry> entries) {
  std::map<Sink::ClientKey, Counts> added;
  for (const auto& [client, verdict, is_new] : entries) {
    if (is_new) added[client].Add(*verdict);
  }
  const auto number = [](uint64_t count) { return static_cast<int64_t>(count); };
  std::vector<Increments> increments;
  increments.reserve(added.size());
  for (const auto& [client, counts] : added) {
    increments.push_back({client, number(counts.passed), number(counts.warned),
                          number(counts.failed), number(counts.skipped),
                          number(counts.interrupted)});
  }
  return increments;
}

absl::Status TakeStoredVerdicts(Connection& database, std::span<const Sink::Entry> entries) {
  std::map<Sink::ClientKey, std::multimap<int64_t, v1::Verdict*>> repeated;
  for (const auto& [client, verdict, is_new] : entries) {
    if (!is_new) repeated[client].emplace(verdict->origin().sequence(), verdict);
  }
  // A client sends whole stretches again, so a query finds many.
  for (auto& [client, calls] : repeated) {
    std::vector<v1::Verdict> page(std::min(calls.size(), kPageVerdicts));
    while (!calls.empty()) {
      const int64_t first = calls.begin()->first;
      ABSL_ASSIGN_OR_RETURN(const size_t count, SelectVerdicts(database, client, first, page));
      for (const v1::Verdict& stored : std::span(page).first(count)) {
        while (const auto call = calls.extract(static_cast<int64_t>(stored.origin().sequence()))) {
          CopyAllButOrigin(stored, *call.mapped());
        }
      }
      if (calls.contains(first)) return DeletedRun();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> SelectVerdicts(Connection& database, Sink::ClientKey client, int64_t first,
                                      std::span<v1::Verdict> page) {
  size_t count = 0;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT sequence, op, rank, step, phase, module, source, status, cause, reason, outputs "
      "FROM verdict WHERE client = ?1 AND sequence >= ?2 ORDER BY sequence LIMIT ?3",
      [&](const Row& row) {
        return Decode(row, page[count++]) ? absl::OkStatus() : database.Damaged();
      },
      client, first, int64_t{std::ssize(page)}));
  return count;
}

}  // namespace opjudge::sql
