// One call on its way into the outbox.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/core/Event.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "client/capture/draws.h"
#include "client/capture/operators.h"
#include "client/capture/outbox.h"
#include "client/capture/site.h"
#include "common/aten/encode.h"
#include "common/upb.h"

namespace opjudge {

struct Position {
  uint32_t rank = 0;
  uint64_t step = 0;
  opjudge_v1_Phase phase = opjudge_v1_PHASE_FORWARD;
  const Site* site = nullptr;
};

c10::Stream CurrentStream(c10::Device device);

// The methods throw EncodeError, or what the outbox and the device throw. A snapshot that is
// dropped gives its blocks back.
class Snapshot {
 public:
  // Rerun of call.proto.
  struct Rerun {
    std::vector<c10::IValue> results;
    std::vector<c10::IValue> mutated;
  };

  // The outbox must outlive it.
  Snapshot(Outbox& outbox, std::shared_ptr<const Operator> op, const Position& position);
  // For an operator that this process does not have.
  Snapshot(Outbox& outbox, std::string_view op, const Position& position);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  // Arguments count from 0 in the order of these calls. An empty name binds by that position.
  void AddArgument(std::string_view name, const c10::IValue& value, const c10::Type* type);
  void SetMutated(std::size_t argument, const c10::IValue& value);
  void AddResult(const c10::IValue& value);
  opjudge_v1_Numerics* numerics();
  void SetObserved();
  // The last tensor so far holds what was drawn. `history` must outlive this.
  void SetDraw(const Draw& draw, DrawHistory& history);
  void SetStandard(std::string_view name);
  // Asks for a skip, for a call that must get a verdict and cannot be encoded.
  void SetUnreadable(std::string_view what);

  opjudge_v1_SelfCheck* self_check();
  void SetObstacle(std::string_view obstacle);
  void AddRerun(const Rerun& rerun);
  // `outputs` are what `CopyTensors` has just returned.
  void AskForSubstitute(const std::vector<at::Tensor>& outputs);

  // Copies and returns the tensors that were added since the last time. Those on a device go to
  // pinned memory in the order of their current stream, which nothing waits for yet.
  std::vector<at::Tensor> CopyTensors();

  // Marks the end of the copies on their streams. From now on the call is owed a verdict.
  void Seal();
  bool awaits_device() const { return !arrivals_.empty(); }
  uint64_t bytes() const { return bytes_; }

  // Waits for the copies, on any thread, and returns the call's sequence number.
  uint64_t Send(bool urgent, std::optional<Outbox::Block> room = std::nullopt);

  Outbox& outbox() const { return outbox_; }

 private:
  struct Drawing {
    Draw draw;
    DrawHistory& history;
    std::size_t blob;
  };

  void Stage(const at::Tensor& tensor);
  uint64_t SendDrawing(Drawing& drawing, std::vector<Outbox::Block> blocks,
                       const Outbox::Wishes& wishes);

  Outbox& outbox_;
  std::shared_ptr<const Operator> op_;  // owns the schema's text
  Arena arena_ = NewArena();
  opjudge_v1_Call* call_;
  ValueEncoder encoder_;
  uint64_t bytes_ = 0;
  // One for each blob. That of a staged tensor is reserved once the values have arrived.
  std::vector<std::optional<Outbox::Block>> blocks_;
  std::vector<at::Tensor> staged_;
  std::vector<c10::Stream> streams_;
  std::vector<c10::Event> arrivals_;
  std::optional<Drawing> drawing_;
};

}  // namespace opjudge
