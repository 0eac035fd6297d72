#include "client/capture/snapshot.h"

#include <c10/core/DefaultDtype.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <utility>

#include "common/aten/dtype.h"
#include "common/aten/pack.h"

namespace opjudge {

c10::Stream CurrentStream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

Snapshot::Snapshot(Outbox& outbox, std::shared_ptr<const Operator> op, const Position& position)
    : Snapshot(outbox, op->name, position) {
  op_ = std::move(op);
  opjudge_v1_Call_set_schema(call_, Borrow(op_->schema));
}

Snapshot::Snapshot(Outbox& outbox, std::string_view op, const Position& position)
    : outbox_(outbox), call_(opjudge_v1_Call_new(arena_.get())), encoder_(arena_.get()) {
  opjudge_v1_Origin* origin = opjudge_v1_Call_mutable_origin(call_, arena_.get());
  opjudge_v1_Origin_set_op(origin, CopyInto(arena_.get(), op));
  opjudge_v1_Origin_set_rank(origin, position.rank);
  opjudge_v1_Origin_set_step(origin, position.step);
  opjudge_v1_Origin_set_phase(origin, position.phase);
  if (position.site != nullptr) {
    opjudge_v1_Origin_set_module(origin, Borrow(position.site->module));
    opjudge_v1_Origin_set_source(origin, Borrow(position.site->source));
  }
  if (const c10::ScalarType type = c10::get_default_dtype_as_scalartype(); type != c10::kFloat) {
    opjudge_v1_Numerics_set_default_dtype(numerics(), ToDtype(type).value_or(Dtype{}));
  }
}

Snapshot::~Snapshot() {
  for (const auto& block : blocks_) {
    if (block) outbox_.Release(*block);
  }
}

void Snapshot::AddArgument(std::string_view name, const c10::IValue& value, const c10::Type* type) {
  const std::size_t position = Items(opjudge_v1_Call_arguments, call_).size();
  opjudge_v1_Argument* argument = opjudge_v1_Call_add_arguments(call_, arena_.get());
  opjudge_v1_Argument_set_name(argument, CopyInto(arena_.get(), name));
  if (name.empty()) opjudge_v1_Argument_set_position(argument, position);
  opjudge_v1_Argument_set_value(argument, encoder_.Encode(value, type));
}

void Snapshot::SetMutated(std::size_t argument, const c10::IValue& value) {
  opjudge_v1_Argument_set_mutated(opjudge_v1_Call_mutable_arguments(call_, nullptr)[argument],
                                  encoder_.Encode(value, nullptr));
}

void Snapshot::AddResult(const c10::IValue& value) {
  opjudge_v1_Value* result = encoder_.Encode(value, nullptr);
  const std::size_t index = Items(opjudge_v1_Call_results, call_).size();
  opjudge_v1_Call_resize_results(call_, index + 1, arena_.get())[index] = result;
}

opjudge_v1_Numerics* Snapshot::numerics() {
  return opjudge_v1_Call_mutable_numerics(call_, arena_.get());
}

void Snapshot::SetObserved() { opjudge_v1_Call_set_observed(call_, true); }

void Snapshot::SetDraw(const Draw& draw, DrawHistory& history) {
  if (!blocks_.empty()) drawing_.emplace(draw, history, blocks_.size() - 1);
}

void Snapshot::SetStandard(std::string_view name) {
  opjudge_v1_Call_set_standard(call_, CopyInto(arena_.get(), name));
}

void Snapshot::SetUnreadable(std::string_view what) {
  opjudge_v1_Call_set_unreadable(call_, CopyInto(arena_.get(), what));
}

opjudge_v1_SelfCheck* Snapshot::self_check() {
  return opjudge_v1_Call_mutable_self_check(call_, arena_.get());
}

void Snapshot::SetObstacle(std::string_view obstacle) {
  opjudge_v1_SelfCheck_set_obstacle(self_check(), CopyInto(arena_.get(), obstacle));
}

void Snapshot::AddRerun(const Rerun& rerun) {
  opjudge_v1_Rerun* message = opjudge_v1_SelfCheck_add_reruns(self_check(), arena_.get());
  const auto encode = [&](const c10::IValue& value) { return encoder_.Encode(value, nullptr); };
  std::ranges::transform(
      rerun.results, opjudge_v1_Rerun_resize_results(message, rerun.results.size(), arena_.get()),
      encode);
  std::ranges::transform(
      rerun.mutated, opjudge_v1_Rerun_resize_mutated(message, rerun.mutated.size(), arena_.get()),
      encode);
  CopyTensors();
}

void Snapshot::AskForSubstitute(const std::vector<at::Tensor>& outputs) {
  for (std::size_t blob = blocks_.size() - outputs.size(); blob < blocks_.size(); ++blob) {
    opjudge_v1_Call_add_substituted_blobs(call_, blob, arena_.get());
  }
}

std::vector<at::Tensor> Snapshot::CopyTensors() {
  std::vector<at::Tensor> tensors = encoder_.TakeTensors();
  for (const at::Tensor& tensor : tensors) {
    const uint64_t size = PackedBytes(tensor);
    bytes_ += size;
    if (tensor.is_cpu() || size == 0 || !CanStage(tensor)) {
      blocks_.emplace_back(outbox_.Reserve(size));
      Pack(tensor, outbox_.data(*blocks_.back()));
    } else {
      Stage(tensor);
    }
  }
  return tensors;
}

void Snapshot::Stage(const at::Tensor& tensor) {
  const c10::Stream stream = CurrentStream(tensor.device());
  if (!std::ranges::contains(streams_, stream)) streams_.push_back(stream);
  staged_.push_back(StartCopyToHost(tensor));
  blocks_.emplace_back();
}

void Snapshot::Seal() {
  for (const c10::Stream& stream : streams_) {
    arrivals_.emplace_back(stream.device_type()).record(stream);
  }
  outbox_.ledger().CountCaptured();
}

uint64_t Snapshot::Send(bool urgent, std::optional<Outbox::Block> room) {
  for (const c10::Event& arrival : arrivals_) arrival.synchronize();
  auto staged = staged_.begin();
  std::vector<Outbox::Block> blocks;
  blocks.reserve(blocks_.size());
  for (std::optional<Outbox::Block>& block : blocks_) {
    if (!block) {
      block = outbox_.Reserve(staged->nbytes());
      Pack(*staged++, outbox_.data(*block));
    }
    blocks.push_back(*block);
  }
  const Outbox::Wishes wishes{urgent, room};
  const uint64_t sequence = drawing_ ? SendDrawing(*drawing_, std::move(blocks), wishes)
                                     : outbox_.Send(call_, arena_.get(), std::move(blocks), wishes);
  blocks_.clear();
  return sequence;
}

uint64_t Snapshot::SendDrawing(Drawing& drawing, std::vector<Outbox::Block> blocks,
                               const Outbox::Wishes& wishes) {
  const auto write = [](const Draw& draw, opjudge_v1_Draw* message) {
    opjudge_v1_Draw_set_state(message, draw.state);
    opjudge_v1_Draw_set_advanced(message, draw.advanced);
    opjudge_v1_Draw_set_sequence(message, draw.sequence);
  };
  const Outbox::Block& values = blocks[drawing.blob];
  const auto fingerprint =
      DrawHistory::FingerprintOf(op_->name, {outbox_.data(values), values.size});
  opjudge_v1_Draw* message = opjudge_v1_Call_mutable_draw(call_, arena_.get());
  write(drawing.draw, message);
  if (const std::optional<Draw> twin = drawing.history.FindTwin(fingerprint)) {
    write(*twin, opjudge_v1_Draw_mutable_twin(message, arena_.get()));
  }
  drawing.draw.sequence = outbox_.Send(call_, arena_.get(), std::move(blocks), wishes);
  drawing.history.Add(fingerprint, drawing.draw);
  return drawing.draw.sequence;
}

}  // namespace opjudge
