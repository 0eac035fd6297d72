// The reruns that each SelfCheckMode of call.proto asks for.
#pragma once

#include <ATen/core/ivalue.h>

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "client/capture/operators.h"
#include "client/capture/rerunner.h"
#include "client/capture/site.h"
#include "client/capture/snapshot.h"
#include "common/dtype.h"

namespace opjudge {

class SelfCheck {
 public:
  // Before the call. `op` must outlive this, and so must `locator`, which may be null.
  SelfCheck(opjudge_v1_SelfCheckMode mode, const Operator& op,
            c10::ArrayRef<const c10::IValue> arguments, c10::Device device, Locator* locator);

  // After the call. Adds the reruns to its snapshot, or else the reason why there are none.
  void Finish(Snapshot& snapshot, const std::vector<at::Tensor>& outputs);

 private:
  // Each throws the reason why it cannot.
  void RunAll(opjudge_v1_SelfCheck* message);
  void RunPrecisely(const DtypeInfo* working);
  void RunNudged(opjudge_v1_SelfCheck* message);
  void RunSwapped(opjudge_v1_SelfCheck* message);
  const at::Tensor& FirstFloat() const;

  // Also clears the error that a kernel in the program's language has left pending.
  std::string TakeReason(const std::exception& error) const;

  const opjudge_v1_SelfCheckMode mode_;
  const c10::DeviceType device_;
  Locator* const locator_;
  std::optional<Rerunner> rerunner_;
  std::string obstacle_;
};

}  // namespace opjudge
