#include "client/capture/snapshot.h"

#include <c10/core/DefaultDtype.h>

#include <utility>

#include "common/aten/dtype.h"
#include "common/aten/pack.h"

namespace opjudge {

Snapshot::Snapshot(std::shared_ptr<Outbox> outbox, std::string_view op, std::string_view schema,
                   const Position& position)
    : outbox_(std::move(outbox)), call_(opjudge_v1_Call_new(arena_.get())), encoder_(arena_.get()) {
  opjudge_v1_Call_set_schema(call_, Borrow(schema));
  opjudge_v1_Origin* origin = opjudge_v1_Call_mutable_origin(call_, arena_.get());
  opjudge_v1_Origin_set_op(origin, Borrow(op));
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
  if (!blocks_.empty()) outbox_->Release(blocks_);
}

void Snapshot::AddArgument(std::string_view name, const c10::IValue& value, const c10::Type* type) {
  const std::size_t position = Items(opjudge_v1_Call_arguments, call_).size();
  opjudge_v1_Argument* argument = opjudge_v1_Call_add_arguments(call_, arena_.get());
  opjudge_v1_Argument_set_name(argument, Borrow(name));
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

void Snapshot::CopyTensors() {
  for (const at::Tensor& tensor : encoder_.TakeTensors()) {
    blocks_.push_back(outbox_->Reserve(PackedBytes(tensor)));
    Pack(tensor, outbox_->data(blocks_.back()));
  }
}

uint64_t Snapshot::Send(bool urgent) { return outbox_->Send(call_, arena_.get(), blocks_, urgent); }

}  // namespace opjudge
