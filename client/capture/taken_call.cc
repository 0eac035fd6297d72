#include "client/capture/taken_call.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "client/capture/copies.h"
#include "client/capture/numerics.h"
#include "client/capture/output_log.h"
#include "client/capture/substitution.h"
#include "common/aten/for_each_tensor.h"
#include "common/aten/non_finite.h"
#include "common/aten/pack.h"

namespace opjudge {
namespace {

// Watching the inputs costs a second copy of them, so only this many calls of a signature pay it.
constexpr uint64_t kWatchedCalls = 2;

void LogOutputs(const std::vector<at::Tensor>& outputs) {
  LoggedCall call;
  for (const at::Tensor& output : outputs) {
    call.push_back(
        {output.has_storage() ? output.storage().unsafeGetStorageImpl() : nullptr, output.numel()});
  }
  LogCall(std::move(call));
}

}  // namespace

void TakenCall::Attempt(const auto& work) {
  Outbox& outbox = line_.outbox;
  try {
    if (outbox.abandoned()) throw std::runtime_error(outbox.ledger().reason());
    if (outbox.stalled()) throw Outbox::Stalled();
    return work();
  } catch (const EncodeError& error) {
    outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, error.what());
    CountIfFixed(opjudge_v1_TALLY_KIND_NOT_REPLACEABLE);
  } catch (const std::exception& error) {
    outbox.ledger().CountCaptured();
    outbox.NoteLoss(error);
    CountIfFixed(opjudge_v1_TALLY_KIND_REPLACEMENT_LOST);
  }
  is_lost_ = true;
  snapshot_.reset();
}

void TakenCall::CountIfFixed(opjudge_v1_TallyKind outcome) const {
  if (treatment_.fixes) line_.outbox.Count(outcome, op_->name);
}

TakenCall::TakenCall(Line& line, Locator* locator, std::shared_ptr<const Operator> op,
                     const Triage& triage, c10::ArrayRef<const c10::IValue> arguments,
                     const Treatment& treatment, const Position& position)
    : line_(line),
      op_(std::move(op)),
      triage_(triage),
      treatment_(treatment),
      position_(position),
      provider_(triage.touches_accelerator() ? ProviderOf(*op_, triage.backend)
                                             : Provider::kBackend) {
  if (provider_ == Provider::kFallback) return;
  Attempt([&] {
    if (op_->non_blocking && triage.touches_accelerator()) {
      const c10::IValue& flag = arguments[*op_->non_blocking];
      is_non_blocking_ = flag.isBool() && flag.toBool();
    }
    is_watched_ = !treatment.overflow_only && line.taken.Count(treatment.signature) < kWatchedCalls;
    if (!op_->mutated.empty() || is_non_blocking_ || is_watched_ || treatment.fixes) {
      arguments_.assign(arguments.begin(), arguments.end());
    }
    if (treatment.overflow_only) return KeepOriginals(arguments);
    OpenSnapshot(arguments);
    snapshot_->SetObserved();
    if (op_->is_tagged_random) generators_.emplace(arguments, triage.device);
    if (treatment.self_check != opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED) {
      self_check_.emplace(treatment.self_check, *op_, arguments, triage.device, locator);
    }
  });
}

void TakenCall::KeepOriginals(c10::ArrayRef<const c10::IValue> arguments) {
  if (op_->mutated.empty()) return originals_.assign(arguments.begin(), arguments.end());
  std::unordered_set<const void*> written;
  const auto storage_of = [](const at::Tensor& tensor) {
    return tensor.storage().unsafeGetStorageImpl();
  };
  for (const std::size_t index : op_->mutated) {
    ForEachTensor(arguments[index],
                  [&](const at::Tensor& tensor) { written.insert(storage_of(tensor)); });
  }
  originals_ = MapArguments(arguments, [&](const at::Tensor& tensor) {
    return written.contains(storage_of(tensor)) ? CopyAlike(tensor) : tensor;
  });
}

void TakenCall::OpenSnapshot(c10::ArrayRef<const c10::IValue> arguments) {
  snapshot_ = std::make_unique<Snapshot>(line_.outbox, op_, position_);
  if (triage_.device.is_privateuseone() && position_.phase == opjudge_v1_PHASE_FORWARD) {
    RefreshBackendNumerics();
  }
  if (const Numerics numerics = CurrentNumerics(triage_.device.type()); numerics != Numerics{}) {
    numerics.WriteTo(snapshot_->numerics());
  }
  const std::vector<c10::Argument>& formals = op_->handle.schema().arguments();
  for (std::size_t index = 0; index < formals.size(); ++index) {
    const c10::Argument& formal = formals[index];
    snapshot_->AddArgument(formal.name(), arguments[index], formal.real_type().get());
  }
  snapshot_->CopyTensors();
}

void TakenCall::NoteInner(Provider provider) {
  inner_on_device_ |= provider == Provider::kBackend;
  inner_on_fallback_ |= provider == Provider::kFallback;
}

void TakenCall::ForEachOutput(c10::ArrayRef<c10::IValue> results, const auto& visit) const {
  for (const c10::IValue& result : results) ForEachTensor(result, visit);
  for (const std::size_t index : op_->mutated) ForEachTensor(arguments_[index], visit);
}

// A non-blocking call returns before its values have reached the host.
void TakenCall::AwaitCopyToHost(c10::ArrayRef<c10::IValue> results) const {
  bool fills_host = false;
  ForEachOutput(results, [&](const at::Tensor& output) { fills_host |= output.is_cpu(); });
  if (!fills_host) return;
  for (const c10::IValue& argument : arguments_) {
    ForEachTensor(argument, [](const at::Tensor& source) {
      if (!source.is_cpu() && CanStage(source)) CurrentStream(source.device()).synchronize();
    });
  }
}

bool TakenCall::Overflows(c10::ArrayRef<c10::IValue> results) const {
  std::vector<at::Tensor> outputs;
  ForEachOutput(results, [&](const at::Tensor& output) {
    if (const char* reason = WhyUnreadable(output)) throw EncodeError(reason);
    if (outputs.empty() || !outputs.back().is_same(output)) outputs.push_back(output);
  });
  return FindOnset(op_->handle.schema(), originals_, outputs) != Onset::kNone;
}

std::vector<at::Tensor> TakenCall::CopyOutputs(c10::ArrayRef<c10::IValue> results) {
  for (const c10::IValue& result : results) snapshot_->AddResult(result);
  for (const std::size_t index : op_->mutated) snapshot_->SetMutated(index, arguments_[index]);
  return snapshot_->CopyTensors();
}

void TakenCall::CopyInputsAgain() {
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    const c10::IValue& argument = arguments_[index];
    if (!std::ranges::contains(op_->mutated, index) &&
        (argument.isTensor() || argument.isTensorList())) {
      snapshot_->SetMutated(index, argument);
    }
  }
  snapshot_->CopyTensors();
}

// Overwriting a result that wrongly lies in an input would spoil that too.
bool TakenCall::MayOverwrite(const std::vector<at::Tensor>& outputs) const {
  if (!op_->mutated.empty()) return true;
  bool lies_in_input = false;
  for (const c10::IValue& argument : arguments_) {
    ForEachTensor(argument, [&](const at::Tensor& input) {
      for (const at::Tensor& output : outputs) lies_in_input |= output.is_alias_of(input);
    });
  }
  return !lies_in_input;
}

void TakenCall::Send(c10::ArrayRef<c10::IValue> results) {
  const std::vector<at::Tensor> outputs = CopyOutputs(results);
  std::vector<at::Tensor> to_replace;
  if (treatment_.fixes && MayOverwrite(outputs)) to_replace = outputs;
  // Both name the latest blobs, which are the outputs' only until more is copied.
  snapshot_->AskForSubstitute(to_replace);
  if (const auto draw = generators_ ? generators_->Finish() : std::nullopt) {
    snapshot_->SetDraw(*draw, line_.draws);
  }
  if (is_watched_) CopyInputsAgain();
  if (self_check_) self_check_->Finish(*snapshot_, outputs);
  snapshot_->Seal();
  if (IsOutputLogOn()) LogOutputs(outputs);
  if (treatment_.fixes) return CountIfFixed(Substitute(line_, *snapshot_, to_replace));
  line_.courier.Post(std::move(snapshot_));
}

void TakenCall::Finish(c10::ArrayRef<c10::IValue> stack) {
  Outbox& outbox = line_.outbox;
  if (is_lost_) return;
  // Checkpointing stops its recomputation that way.
  if (provider_ != Provider::kFallback && std::uncaught_exceptions() > exceptions_) {
    return outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, "calls that threw");
  }
  if (provider_ == Provider::kFallback || (inner_on_fallback_ && !inner_on_device_)) {
    CountIfFixed(opjudge_v1_TALLY_KIND_NOT_REPLACEABLE);
    return outbox.Count(opjudge_v1_TALLY_KIND_CPU_FALLBACK, op_->name);
  }
  const auto results = stack.slice(stack.size() - op_->handle.schema().returns().size());
  Attempt([&] {
    if (is_non_blocking_) AwaitCopyToHost(results);
    if (treatment_.overflow_only) {
      if (!Overflows(results)) return line_.without_overflow.Add(outbox);
      OpenSnapshot(ViewOf(originals_));
    }
    Send(results);
  });
}

}  // namespace opjudge
