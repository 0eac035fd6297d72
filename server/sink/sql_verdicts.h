// Verdicts to and from the rows of an SQL database.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "server/sink/sink.h"
#include "server/sink/sql.h"

namespace opjudge::sql {

// Of a client's verdicts.
struct Counts {
  int64_t passed = 0;
  int64_t warned = 0;
  int64_t failed = 0;
  int64_t skipped = 0;
  int64_t interrupted = 0;
};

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

// Of the entries that are new.
std::map<Sink::ClientKey, Counts> CountNew(std::span<const Sink::Entry> entries);

// Changes each entry that is not new to the verdict that is stored.
absl::Status TakeStoredVerdicts(Connection& database, std::span<const Sink::Entry> entries);

inline constexpr size_t kPageVerdicts = 1000;

// The client's verdicts from the call `first` on. Returns how much of `page` it has filled.
absl::StatusOr<size_t> SelectVerdicts(Connection& database, Sink::ClientKey client, int64_t first,
                                      std::span<v1::Verdict> page);

}  // namespace opjudge::sql
