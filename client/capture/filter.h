// Applies a selection to calls, and counts what it leaves out.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/capture/counter.h"
#include "client/capture/operators.h"
#include "client/capture/outbox.h"
#include "client/capture/signature.h"
#include "client/capture/snapshot.h"
#include "common/selection.h"

namespace opjudge {

// Each method says whether the call may go on, and otherwise counts it in `outbox`. Safe to call
// from many threads.
class Filter {
 public:
  explicit Filter(Selection selection);

  const Selection& selection() const { return selection_; }

  // Whether anything of this rank and step can be judged. Counts nothing.
  bool Covers(uint32_t rank, uint64_t step) const;

  // Whether a call's site must be read before it is known that the call will be taken. `phase` is
  // what shows without the site. Counts nothing.
  bool NeedsSite(opjudge_v1_Phase phase, bool differentiated) const;

  // First. It counts the step rather than the call, since most calls of that step are never seen.
  bool AdmitsStep(Outbox& outbox, uint32_t rank, uint64_t step);
  bool AdmitsDevice(Outbox& outbox, bool on_cpu_beside_accelerator);
  // Both say whether `--fix` names the operator. The second notes that its globs have matched.
  bool MayFix(const Operator& op);
  bool Fixes(Outbox& outbox, const Operator& op);
  // A call that is `fixed` passes the filters on operators.
  bool AdmitsPlace(Outbox& outbox, const Operator& op, const Position& position, bool fixed);
  bool SampleHasRoom(Outbox& outbox, uint64_t signature);
  // Last, so that only calls that are judged use up the sample.
  bool AdmitsSample(Outbox& outbox, uint64_t signature);

 private:
  struct Matches {
    std::vector<std::string> globs;
    bool counted = false;
  };

  // One list of globs, whose answer for each name is worked out once.
  struct Globs {
    Matches& MatchesOf(const std::string& name);

    std::string flag;
    const std::vector<std::string>& globs;
    bool (*match)(const std::string& glob, std::string_view name);
    bool excludes;
    Counter left_out{opjudge_v1_TALLY_KIND_FILTERED, flag};
    std::unordered_map<std::string, Matches> known;
  };

  void Announce(Outbox& outbox);
  static bool Admits(Outbox& outbox, Globs& list, const std::string& name);

  const Selection selection_;
  Counter steps_matches_;
  Counter ranks_matches_;
  std::deque<Counter> phase_matches_;  // as the selection's phases
  Counter other_steps_;
  Counter other_ranks_;
  Counter other_phases_{opjudge_v1_TALLY_KIND_FILTERED, "--phase"};
  Counter on_cpu_{opjudge_v1_TALLY_KIND_FILTERED, std::string(kCpuOnlyCalls)};
  Counter beyond_sample_;
  SignatureCounter sampled_;
  std::atomic<const Outbox*> announced_to_ = nullptr;

  // LockAgainstFork guards these.
  // The last even and the last odd one, as a second optimizer goes back to the step before.
  std::array<std::optional<uint64_t>, 2> counted_steps_;
  std::array<Globs, 2> op_lists_;
  std::array<Globs, 2> module_lists_;
  Globs fixed_;
};

}  // namespace opjudge
