// Applies a selection to calls, and counts what it leaves out.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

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

  // First, as it needs no look at the stack.
  bool AdmitsStep(Outbox& outbox, uint32_t rank, uint64_t step);
  bool AdmitsPlace(Outbox& outbox, const Operator& op, const Position& position);
  // Last, so that only calls that are judged use up the sample.
  bool AdmitsSample(Outbox& outbox, uint64_t signature);

 private:
  // One list of globs, whose answer for each name is worked out once.
  struct Globs {
    std::string flag;
    const std::vector<std::string>& globs;
    bool (*match)(const std::string& glob, std::string_view name);
    bool excludes;
    std::unordered_map<std::string, bool> matched;
  };

  void Announce(Outbox& outbox);
  static bool Admits(Outbox& outbox, Globs& list, const std::string& name);

  const Selection selection_;
  const std::string steps_label_;
  const std::string ranks_label_;
  const std::string sample_label_;
  SignatureCounter sampled_;

  // LockAgainstFork guards these.
  std::string announced_to_;
  std::vector<Globs> op_lists_;
  std::vector<Globs> module_lists_;
};

}  // namespace opjudge
