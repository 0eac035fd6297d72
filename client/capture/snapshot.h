// One call on its way into the outbox.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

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

// All names and the schema are borrowed until `Send`. The methods throw EncodeError, or what the
// outbox throws; a snapshot that is dropped gives its blocks back.
class Snapshot {
 public:
  Snapshot(std::shared_ptr<Outbox> outbox, std::string_view op, std::string_view schema,
           const Position& position);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  // Arguments count from 0 in the order of these calls. An empty name binds by that position.
  void AddArgument(std::string_view name, const c10::IValue& value, const c10::Type* type);
  void SetMutated(std::size_t argument, const c10::IValue& value);
  void AddResult(const c10::IValue& value);
  opjudge_v1_Numerics* numerics();

  // Copies the tensors that were added since the last time.
  void CopyTensors();

  // Returns the call's sequence number.
  uint64_t Send(bool urgent);

 private:
  std::shared_ptr<Outbox> outbox_;
  Arena arena_ = NewArena();
  opjudge_v1_Call* call_;
  ValueEncoder encoder_;
  std::vector<Outbox::Block> blocks_;
};

}  // namespace opjudge
