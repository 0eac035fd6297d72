#include "client/capture/tracker.h"

#include <ATen/SequenceNumber.h>
#include <c10/core/GradMode.h>

#include <string_view>
#include <utility>

#include "client/capture/fork.h"
#include "client/capture/forward_log.h"
#include "client/capture/gate.h"

namespace torch::autograd {
// From graph_task.h, which takes far longer to compile. -1 outside a backward pass.
TORCH_API int get_current_graph_task_id();  // NOLINT(readability-identifier-naming)
}  // namespace torch::autograd

namespace opjudge {
namespace {

// The profiler range in which torch.optim wraps every `step()`.
constexpr std::string_view kOptimizerRange = "Optimizer.step#";
// The autograd node of a compiled graph, which compiles its backward when it first runs.
constexpr std::string_view kCompiledNode = "CompiledFunctionBackward";
// What a locator gives as the source of the compiler's own calls.
constexpr std::string_view kCompilerSource = "<torch.compile>";

// Stays set after the node has run: the engine then adds its gradients to others, and into `.grad`.
class LastNode {
 public:
  void Set(const Site* site) {
    site_ = site;
    openings_ = GateOpenings();
  }
  const Site* site() const { return openings_ == GateOpenings() ? site_ : nullptr; }

 private:
  const Site* site_ = nullptr;
  uint64_t openings_ = 0;
};
thread_local constinit LastNode last_node;
thread_local bool in_optimizer = false;
// The backward pass from whose hook the optimizer was called, if any.
thread_local int optimizers_pass = StepCounter::kNoPass;
thread_local bool in_compiled_node = false;

int CurrentPass() { return torch::autograd::get_current_graph_task_id(); }

// Whether Python's stack may say more than the node does.
bool MayBeRecomputing() { return c10::GradMode::is_enabled() || in_compiled_node; }

class NodeRange final : public at::ObserverContext {
 public:
  NodeRange(const Site* site, bool compiled)
      : site_(site), in_compiled_node_(std::exchange(in_compiled_node, compiled)) {
    last_node.Set(site);
  }
  // A node may have run a backward pass of its own.
  ~NodeRange() override {
    last_node.Set(site_);
    in_compiled_node = in_compiled_node_;
  }

 private:
  const Site* site_;
  bool in_compiled_node_;
};

class OptimizerRange final : public at::ObserverContext {
 public:
  explicit OptimizerRange(std::shared_ptr<Session> session) : session_(std::move(session)) {
    in_optimizer = true;
    optimizers_pass = CurrentPass();
    // The gate may have hidden this pass's nodes.
    session_->steps().OnBackward(optimizers_pass);
    Locator* locator = session_->locator();
    session_->steps().OnOptimizerBegin(locator != nullptr ? locator->Optimizer() : nullptr);
    UpdateGate();
  }
  ~OptimizerRange() override {
    in_optimizer = false;
    session_->steps().OnOptimizerEnd(optimizers_pass);
    UpdateGate();
  }

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace

Position RoughPosition(Session& session) {
  const int pass = CurrentPass();
  Position position{.rank = Rank(), .step = session.steps().step(pass)};
  if (pass != StepCounter::kNoPass && !(in_optimizer && pass == optimizers_pass)) {
    position.phase = opjudge_v1_PHASE_BACKWARD;
    if (!MayBeRecomputing()) position.site = last_node.site();
  } else if (in_optimizer) {
    position.phase = opjudge_v1_PHASE_OPTIMIZER;
  }
  return position;
}

Position CurrentPosition(Session& session) {
  Position position = RoughPosition(session);
  Locator* locator = session.locator();
  if (position.phase == opjudge_v1_PHASE_BACKWARD) {
    if (locator != nullptr && MayBeRecomputing()) position.site = locator->LocateRecomputation();
    if (position.site == nullptr) position.site = last_node.site();
    return position;
  }
  if (locator != nullptr) position.site = locator->Locate();
  // A closure runs the model from inside `step()`.
  if (position.site != nullptr && position.site->in_module) {
    position.phase = opjudge_v1_PHASE_FORWARD;
  }
  return position;
}

bool IsCompilers(const Position& position) {
  return position.site != nullptr && position.site->source == kCompilerSource;
}

void AttributeNextNodes(const Site* site) {
  const auto lock = LockAgainstFork();
  ForwardLog::OfProcess().Note(at::RecordFunction::currentThreadId(), at::sequence_number::peek(),
                               site);
}

std::unique_ptr<at::ObserverContext> TrackRange(const std::shared_ptr<Session>& session,
                                                const at::RecordFunction& range) {
  switch (range.scope()) {
    case at::RecordScope::BACKWARD_FUNCTION: {
      if (session->steps().OnBackward(CurrentPass())) UpdateGate();
      // A node that accumulates into `.grad` has no number, and runs right after its producer.
      if (range.seqNr() < 0) return nullptr;
      const auto lock = LockAgainstFork();
      return std::make_unique<NodeRange>(
          ForwardLog::OfProcess().Find(range.forwardThreadId(), range.seqNr()),
          range.name() == kCompiledNode);
    }
    case at::RecordScope::USER_SCOPE:
      if (in_optimizer || !std::string_view(range.name()).starts_with(kOptimizerRange)) break;
      return std::make_unique<OptimizerRange>(session);
    default:
      if (range.seqNr() >= 0) AttributeNextNodes(CurrentPosition(*session).site);
  }
  return nullptr;
}

}  // namespace opjudge
