#include "client/capture/tracker.h"

#include <ATen/SequenceNumber.h>
#include <c10/core/GradMode.h>

#include <string_view>
#include <utility>

#include "client/capture/fork.h"
#include "client/capture/forward_log.h"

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
thread_local const Site* last_node_site = nullptr;
thread_local bool in_optimizer = false;
// The backward pass from whose hook the optimizer was called, if any.
thread_local int optimizers_pass = StepCounter::kNoPass;
thread_local bool in_compiled_node = false;

int CurrentPass() { return torch::autograd::get_current_graph_task_id(); }

ForwardLog& Log() {
  static auto* const kLog = new ForwardLog;
  return *kLog;
}

class NodeRange final : public at::ObserverContext {
 public:
  NodeRange(const Site* site, bool compiled)
      : site_(site), in_compiled_node_(std::exchange(in_compiled_node, compiled)) {
    last_node_site = site;
  }
  // A node may have run a backward pass of its own.
  ~NodeRange() override {
    last_node_site = site_;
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
    Locator* locator = session_->locator();
    session_->steps().OnOptimizerBegin(locator != nullptr ? locator->Optimizer() : nullptr);
  }
  ~OptimizerRange() override {
    in_optimizer = false;
    session_->steps().OnOptimizerEnd(optimizers_pass);
  }

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace

Position CurrentPosition(Session& session) {
  const int pass = CurrentPass();
  Position position{.rank = Rank(), .step = session.steps().step(pass)};
  Locator* locator = session.locator();
  if (pass != StepCounter::kNoPass && !(in_optimizer && pass == optimizers_pass)) {
    position.phase = opjudge_v1_PHASE_BACKWARD;
    if (locator != nullptr && (c10::GradMode::is_enabled() || in_compiled_node)) {
      position.site = locator->LocateRecomputation();
    }
    if (position.site == nullptr) position.site = last_node_site;
    return position;
  }
  if (locator != nullptr) position.site = locator->Locate();
  // A closure runs the model from inside `step()`.
  const bool in_model = position.site != nullptr && position.site->in_module;
  if (in_optimizer && !in_model) position.phase = opjudge_v1_PHASE_OPTIMIZER;
  return position;
}

bool IsCompilers(const Position& position) {
  return position.site != nullptr && position.site->source == kCompilerSource;
}

void AttributeNextNodes(const Site* site) {
  const auto lock = LockAgainstFork();
  Log().Note(at::RecordFunction::currentThreadId(), at::sequence_number::peek(), site);
}

std::unique_ptr<at::ObserverContext> TrackRange(const std::shared_ptr<Session>& session,
                                                const at::RecordFunction& range) {
  switch (range.scope()) {
    case at::RecordScope::BACKWARD_FUNCTION: {
      session->steps().OnBackward(CurrentPass());
      // A node that accumulates into `.grad` has no number, and runs right after its producer.
      if (range.seqNr() < 0) return nullptr;
      const auto lock = LockAgainstFork();
      return std::make_unique<NodeRange>(Log().Find(range.forwardThreadId(), range.seqNr()),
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
