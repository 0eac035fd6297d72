#include "client/capture/taken_call.h"

#include <algorithm>
#include <utility>

#include "client/capture/numerics.h"

namespace opjudge {
namespace {

// Watching the inputs costs a second copy of them, so only this many calls of a signature pay it.
constexpr uint64_t kWatchedCalls = 2;

}  // namespace

void TakenCall::Attempt(const auto& work) {
  Outbox& outbox = line_.outbox;
  try {
    if (outbox.abandoned()) throw std::runtime_error(outbox.ledger().reason());
    if (outbox.stalled()) throw Outbox::Stalled();
    return work();
  } catch (const EncodeError& error) {
    outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, error.what());
  } catch (const std::exception& error) {
    outbox.ledger().CountCaptured();
    outbox.NoteLoss(error);
  }
  snapshot_.reset();
}

TakenCall::TakenCall(Line& line, std::shared_ptr<const Operator> op, const Triage& triage,
                     c10::ArrayRef<const c10::IValue> arguments, uint64_t signature,
                     const Position& position)
    : line_(line),
      op_(std::move(op)),
      provider_(triage.touches_accelerator() ? ProviderOf(*op_, triage.backend)
                                             : Provider::kBackend) {
  if (provider_ == Provider::kFallback) {
    line_.outbox.Count(opjudge_v1_TALLY_KIND_CPU_FALLBACK, op_->name);
    return;
  }
  Attempt([&] {
    snapshot_ = std::make_unique<Snapshot>(line_.outbox, op_, position);
    snapshot_->SetObserved();
    if (triage.device.is_privateuseone() && position.phase == opjudge_v1_PHASE_FORWARD) {
      RefreshBackendNumerics();
    }
    if (const Numerics numerics = CurrentNumerics(triage.device.type()); numerics != Numerics{}) {
      numerics.WriteTo(snapshot_->numerics());
    }
    const bool watches = line_.taken.Count(signature) < kWatchedCalls;
    const std::vector<c10::Argument>& formals = op_->handle.schema().arguments();
    for (std::size_t index = 0; index < formals.size(); ++index) {
      const c10::Argument& formal = formals[index];
      snapshot_->AddArgument(formal.name(), arguments[index], formal.real_type().get());
      if (watches && std::ranges::count(op_->mutated, index) == 0 &&
          (arguments[index].isTensor() || arguments[index].isTensorList())) {
        watched_.emplace_back(index, arguments[index]);
      }
      if (triage.touches_accelerator() && formal.name() == "non_blocking") {
        may_fill_host_later_ = arguments[index].isBool() && arguments[index].toBool();
      }
    }
    snapshot_->CopyTensors();
    for (const std::size_t index : op_->mutated) mutated_.push_back(arguments[index]);
    if (op_->handle.hasTag(at::Tag::nondeterministic_seeded)) {
      generators_.emplace(arguments, triage.device);
    }
  });
}

void TakenCall::NoteInner(Provider provider) {
  inner_on_device_ |= provider == Provider::kBackend;
  inner_on_fallback_ |= provider == Provider::kFallback;
}

void TakenCall::Finish(c10::ArrayRef<c10::IValue> stack) {
  if (snapshot_ == nullptr) return;
  // Checkpointing stops its recomputation that way.
  if (std::uncaught_exceptions() > exceptions_) {
    return line_.outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, "calls that threw");
  }
  if (inner_on_fallback_ && !inner_on_device_) {
    return line_.outbox.Count(opjudge_v1_TALLY_KIND_CPU_FALLBACK, op_->name);
  }
  Attempt([&] {
    const std::size_t returns = op_->handle.schema().returns().size();
    for (const c10::IValue& result : stack.slice(stack.size() - returns)) {
      snapshot_->AddResult(result);
    }
    for (std::size_t index = 0; index < mutated_.size(); ++index) {
      snapshot_->SetMutated(op_->mutated[index], mutated_[index]);
    }
    snapshot_->CopyTensors(may_fill_host_later_);
    if (const auto draw = generators_ ? generators_->Finish() : std::nullopt) {
      snapshot_->SetDraw(*draw, line_.draws);
    }
    for (const auto& [index, value] : watched_) snapshot_->SetMutated(index, value);
    snapshot_->CopyTensors();
    snapshot_->Seal();
    line_.courier.Post(std::move(snapshot_));
  });
}

}  // namespace opjudge
