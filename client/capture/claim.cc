#include "client/capture/claim.h"

#include "client/capture/numerics.h"
#include "client/capture/operators.h"
#include "client/capture/snapshot.h"
#include "client/capture/tracker.h"
#include "common/dtype.h"

namespace opjudge {
namespace {

c10::OperatorName ParseName(const std::string& op) {
  const std::size_t dot = op.find('.');
  return {op.substr(0, dot), dot == std::string::npos ? "" : op.substr(dot + 1)};
}

// The local schema's entry for an argument, if there is one.
const c10::Argument* FindFormal(const Operator* op, const std::string& name, std::size_t position) {
  if (op == nullptr) return nullptr;
  const std::vector<c10::Argument>& formals = op->handle.schema().arguments();
  if (!name.empty())
    position = std::ranges::find(formals, name, &c10::Argument::name) - formals.begin();
  return position < formals.size() ? &formals[position] : nullptr;
}

void Fill(Snapshot& snapshot, const Claim& claim, const Operator* op) {
  for (std::size_t position = 0; position < claim.arguments.size(); ++position) {
    const Claim::Argument& argument = claim.arguments[position];
    const c10::Argument* formal = FindFormal(op, argument.name, position);
    const c10::Type* type = argument.type.get();
    if (type == nullptr && formal != nullptr) type = formal->real_type().get();
    snapshot.AddArgument(formal != nullptr ? formal->name() : argument.name, argument.value, type);
  }
  snapshot.CopyTensors();
  for (const c10::IValue& result : claim.results) snapshot.AddResult(result);
  for (std::size_t position = 0; position < claim.arguments.size(); ++position) {
    const c10::IValue& mutated = claim.arguments[position].mutated;
    if (!mutated.isNone()) snapshot.SetMutated(position, mutated);
  }
  snapshot.CopyTensors();
  snapshot.SetStandard(claim.standard);
  if (claim.allow_tf32) Numerics{kTf32FractionBits, kTf32FractionBits}.WriteTo(snapshot.numerics());
}

}  // namespace

std::string SendClaim(Session& session, const Claim& claim) {
  Line& line = session.line();
  const Position position = CurrentPosition(session);
  std::optional<Snapshot> snapshot;
  try {
    const std::shared_ptr<const Operator> op = FindOperator(ParseName(claim.op));
    Fill(op != nullptr ? snapshot.emplace(line.outbox, op, position)
                       : snapshot.emplace(line.outbox, claim.op, position),
         claim, op.get());
  } catch (const EncodeError& error) {
    snapshot.emplace(line.outbox, claim.op, position).SetUnreadable(error.what());
  }
  snapshot->Seal();
  line.courier.Drain();
  return line.outbox.client() + "-" + std::to_string(snapshot->Send(/*urgent=*/true));
}

}  // namespace opjudge
