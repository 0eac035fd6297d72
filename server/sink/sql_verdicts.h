// Verdicts to and from the rows of an SQL database.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/sink/sink.h"
#include "server/sink/sql.h"

namespace opjudge::sql {

class VerdictEncoder {
 public:
  // In the order of the table `verdict`.
  using Columns = std::array<Parameter, 12>;

  // Valid until the next call.
  Columns Encode(const Sink::Entry& entry);

 private:
  // Kept between verdicts for their buffers.
  v1::Verdict details_;
  std::string bytes_;
};

// A client's key, and what to add to its `passed`, `warned`, `failed`, `skipped` and `interrupted`.
using Increments = std::array<int64_t, 6>;

// For each client that has new entries, in the order of their keys.
std::vector<Increments> CountNew(std::span<const Sink::Entry> entries);

// Changes each entry that is not new to the verdict that is stored.
absl::Status TakeStoredVerdicts(Connection& database, std::span<const Sink::Entry> entries);

inline constexpr size_t kPageVerdicts = 1000;

// The client's verdicts from the call `first` on. Returns how much of `page` it has filled.
absl::StatusOr<size_t> SelectVerdicts(Connection& database, Sink::ClientKey client, int64_t first,
                                      std::span<v1::Verdict> page);

}  // namespace opjudge::sql
