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
  } catch (const std::exception& error) {
    outbox.ledger().CountCaptured();
    outbox.NoteLoss(error);
  }
  is_lost_ = true;
  snapshot_.reset();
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
    for (const std::size_t index : op_->mutated) mutated_.push_back(arguments[index]);
    if (treatment.overflow_only) return KeepForLater(arguments);
    OpenSnapshot(arguments);
    Watch(arguments);
    if (op_->handle.hasTag(at::Tag::nondeterministic_seeded) && op_->name.starts_with("aten::"))
      return;
    if (treatment.self_check != opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED) {
      self_check_.emplace(treatment.self_check, *op_, arguments, triage.device, locator);
    }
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
    if (triage_.touches_accelerator() && formal.name() == "non_blocking") {
      may_fill_host_later_ = arguments[index].isBool() && arguments[index].toBool();
    }
  }
  snapshot_->CopyTensors();
}

// For what the call does beside computing its outputs.
void TakenCall::Watch(c10::ArrayRef<const c10::IValue> arguments) {
  snapshot_->SetObserved();
  if (op_->handle.hasTag(at::Tag::nondeterministic_seeded)) {
    generators_.emplace(arguments, triage_.device);
  }
  for (std::size_t index = 0; treatment_.fixes && index < arguments.size(); ++index) {
    ForEachTensor(arguments[index], [&](const at::Tensor& input) { inputs_.push_back(input); });
  }
  if (line_.taken.Count(treatment_.signature) >= kWatchedCalls) return;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (std::ranges::count(op_->mutated, index) == 0 &&
        (arguments[index].isTensor() || arguments[index].isTensorList())) {
      watched_.emplace_back(index, arguments[index]);
    }
  }
}

void TakenCall::KeepForLater(c10::ArrayRef<const c10::IValue> arguments) {
  if (mutated_.empty()) return kept_.assign(arguments.begin(), arguments.end());
  std::unordered_set<const void*> written;
  const auto storage_of = [](const at::Tensor& tensor) {
    return tensor.storage().unsafeGetStorageImpl();
  };
  for (const c10::IValue& value : mutated_) {
    ForEachTensor(value, [&](const at::Tensor& tensor) { written.insert(storage_of(tensor)); });
  }
  kept_ = MapArguments(arguments, [&](const at::Tensor& tensor) {
    return written.contains(storage_of(tensor)) ? CopyAlike(tensor) : tensor;
  });
}

bool TakenCall::Overflows(c10::ArrayRef<c10::IValue> results) const {
  std::vector<at::Tensor> outputs;
  const auto add = [&](const at::Tensor& tensor) {
    if (const char* reason = WhyUnreadable(tensor)) throw EncodeError(reason);
    if (outputs.empty() || !outputs.back().is_same(tensor)) outputs.push_back(tensor);
  };
  for (const c10::IValue& result : results) ForEachTensor(result, add);
  for (const c10::IValue& value : mutated_) ForEachTensor(value, add);
  // A copy to the host may not have arrived yet, and makes nothing new.
  const auto is_in_flight = [&](const at::Tensor& output) {
    return triage_.touches_accelerator() && output.is_cpu() &&
           op_->name.find("copy") != std::string::npos;
  };
  std::erase_if(outputs, is_in_flight);
  return FindOnset(op_->handle.schema(), kept_, outputs) != Onset::kNone;
}

void TakenCall::NoteInner(Provider provider) {
  inner_on_device_ |= provider == Provider::kBackend;
  inner_on_fallback_ |= provider == Provider::kFallback;
}

std::vector<at::Tensor> TakenCall::CloseSnapshot(c10::ArrayRef<c10::IValue> results) {
  for (const c10::IValue& result : results) snapshot_->AddResult(result);
  for (std::size_t index = 0; index < mutated_.size(); ++index) {
    snapshot_->SetMutated(op_->mutated[index], mutated_[index]);
  }
  std::vector<at::Tensor> outputs = snapshot_->CopyTensors(may_fill_host_later_);
  // Overwriting a result that wrongly lies in an input would spoil that too.
  const auto lies_in_input = [&](const at::Tensor& output) {
    return std::ranges::any_of(inputs_,
                               [&](const at::Tensor& input) { return output.is_alias_of(input); });
  };
  if (treatment_.fixes && (!mutated_.empty() || std::ranges::none_of(outputs, lies_in_input))) {
    snapshot_->AskForSubstitute(outputs);
  }
  if (const auto draw = generators_ ? generators_->Finish() : std::nullopt) {
    snapshot_->SetDraw(*draw, line_.draws);
  }
  for (const auto& [index, value] : watched_) snapshot_->SetMutated(index, value);
  snapshot_->CopyTensors();
  if (self_check_ && results.size() + mutated_.size() > 0) self_check_->Finish(*snapshot_, outputs);
  snapshot_->Seal();
  return outputs;
}

void TakenCall::Finish(c10::ArrayRef<c10::IValue> stack) {
  Outbox& outbox = line_.outbox;
  if (is_lost_) return;
  // Checkpointing stops its recomputation that way.
  if (provider_ != Provider::kFallback && std::uncaught_exceptions() > exceptions_) {
    return outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, "calls that threw");
  }
  if (provider_ == Provider::kFallback || (inner_on_fallback_ && !inner_on_device_)) {
    if (treatment_.fixes) outbox.Count(opjudge_v1_TALLY_KIND_NOT_REPLACEABLE, op_->name);
    return outbox.Count(opjudge_v1_TALLY_KIND_CPU_FALLBACK, op_->name);
  }
  const auto results = stack.slice(stack.size() - op_->handle.schema().returns().size());
  Attempt([&] {
    if (treatment_.overflow_only) {
      if (!Overflows(results)) return line_.without_overflow.Add(outbox);
      OpenSnapshot(ViewOf(kept_));
    }
    const std::vector<at::Tensor> outputs = CloseSnapshot(results);
    if (IsOutputLogOn()) LogOutputs(outputs);
    if (treatment_.fixes) return outbox.Count(Substitute(line_, *snapshot_, outputs), op_->name);
    line_.courier.Post(std::move(snapshot_));
  });
}

}  // namespace opjudge
