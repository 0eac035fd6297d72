// What became of a run's calls, and so whether its check is complete.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"
#include "server/sink/counts.h"

namespace opjudge {

// What got no verdict, summed over the clients.
struct Unchecked {
  v1::TallyKind kind;
  std::string_view what;
  uint64_t count;
};

// Its memory is bounded. Not thread-safe.
class Census {
 public:
  void Count(const v1::Verdict& verdict) { counts_.Add(verdict); }
  void Count(const Counts& counts) { counts_.Add(counts); }
  // Once for each client. Null if the client has not closed.
  void AddAccount(const v1::Account* account);
  // Captured calls that need no verdict here: they are in a recording, or had theirs before it.
  void AddRecorded(uint64_t calls) { recorded_ += calls; }
  void AddJudgedEarlier(uint64_t calls) { judged_earlier_ += calls; }

  uint64_t passed() const { return counts_.passed; }
  uint64_t warned() const { return counts_.warned; }
  uint64_t failed() const { return counts_.failed; }
  uint64_t skipped() const { return counts_.skipped; }
  uint64_t judged() const { return counts_.judged(); }
  uint64_t recorded() const { return recorded_; }
  uint64_t judged_earlier() const { return judged_earlier_; }
  // Captured calls that are not accounted for otherwise. A lower bound while a client has not
  // closed.
  uint64_t undelivered() const;
  // All calls that the clients made: with a verdict, undelivered, or counted as unchecked.
  uint64_t calls() const;

  uint64_t Total(v1::TallyKind kind) const;
  // By kind, and then the largest first.
  std::vector<Unchecked> UncheckedCounts() const;

  bool complete() const { return Gaps().empty(); }
  // One phrase for each thing that makes the check incomplete.
  std::vector<std::string> Gaps() const;

 private:
  // The captured calls that are not undelivered.
  uint64_t Accounted() const;
  std::vector<std::string> IdleFilters() const;

  Counts counts_;
  uint64_t captured_ = 0;
  uint64_t recorded_ = 0;
  uint64_t judged_earlier_ = 0;
  uint64_t unclosed_clients_ = 0;
  std::map<std::pair<v1::TallyKind, std::string>, uint64_t> tallies_;
};

}  // namespace opjudge
