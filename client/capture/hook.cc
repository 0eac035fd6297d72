#include "client/capture/hook.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "client/capture/fork.h"
#include "client/capture/operators.h"
#include "client/capture/taken_call.h"
#include "client/capture/tracker.h"
#include "client/capture/triage.h"

namespace opjudge {

struct Capture::State {
  std::shared_ptr<Session> session;
  Filter& filter;
  std::function<void()> on_failure;
  uint64_t earlier_failures;
  std::atomic<bool> failure_told = false;
};

namespace {

using State = Capture::State;

// The profiler ranges that Dynamo opens around compiled code.
constexpr std::string_view kCompiledRange = "Torch-Compiled Region";

constinit std::atomic<bool> recording_graph = false;
constinit std::atomic<bool> accelerator_declared = false;

struct Installed {
  std::vector<std::shared_ptr<State>> states;
  at::CallbackHandle callback = at::INVALID_CALLBACK_HANDLE;
};

// Needs LockAgainstFork.
Installed& GetInstalled() {
  static auto* const kInstalled = new Installed;
  return *kInstalled;
}

std::shared_ptr<State> CurrentState() {
  const auto lock = LockAgainstFork();
  const auto& states = GetInstalled().states;
  return states.empty() ? nullptr : states.back();
}

// What an enclosing call passes on to those inside it.
struct Nesting {
  // Where the outermost call was made. Deeper down, the stack may show a dispatch mode's code.
  std::optional<Position> position;
  // Calls that a kernel makes are its own business.
  bool in_kernel = false;
  // The call that wants to know where they run, if any.
  TakenCall* generic = nullptr;
};
thread_local constinit Nesting nesting;

// An operator call from its start to its end.
struct OpenCall final : at::ObserverContext {
  ~OpenCall() override { nesting = outer; }

  const Nesting outer = nesting;
  std::shared_ptr<State> state;  // keeps the line alive
  Line* line = nullptr;
  std::optional<TakenCall> taken;
};

// Null, after one warning, if this process cannot reach the agent.
Line* Connect(Session& session) {
  try {
    return &session.line();
  } catch (const std::exception& error) {
    static std::atomic<bool> warned = false;
    if (!warned.exchange(true)) {
      std::fprintf(stderr, "opjudge: this process is not checked: %s\n", error.what());
    }
    return nullptr;
  }
}

void NoteBeginning(Ledger& ledger, const Operator& op, const Position& position) {
  const auto lock = LockAgainstFork();
  Ledger::LastCall& last = ledger.last_call();
  last.op.Set(op.name);
  last.module.Set(position.site != nullptr ? std::string_view(position.site->module) : "");
  last.source.Set(position.site != nullptr ? std::string_view(position.site->source) : "");
  last.rank = position.rank;
  last.step = position.step;
  last.phase = position.phase;
  last.returned.store(false, std::memory_order_relaxed);
}

// Why the call cannot be captured, as far as that shows before it runs. Null if it can.
const char* WhyNotVisible(const Operator& op, c10::ArrayRef<const c10::IValue> arguments) {
  if (op.kind == Operator::Kind::kCollective) return "collectives";
  if (recording_graph) return "calls recorded into a graph";
  for (const c10::IValue& argument : arguments) {
    const auto items = argument.isList() ? argument.toListRef() : c10::ArrayRef(&argument, 1);
    for (const c10::IValue& item : items) {
      if (!item.isTensor() || !item.toTensor().defined()) continue;
      if (const char* reason = WhyUnreadable(item.toTensor())) return reason;
    }
  }
  return nullptr;
}

// Puts a call that goes to a kernel into exactly one place: a tally, or `call.taken`.
void Account(OpenCall& call, std::shared_ptr<const Operator> op, const Triage& triage,
             c10::ArrayRef<const c10::IValue> arguments, const Position& position) {
  State& state = *call.state;
  Outbox& outbox = call.line->outbox;
  NoteBeginning(outbox.ledger(), *op, position);
  if (state.on_failure && outbox.ledger().failures() > state.earlier_failures &&
      !state.failure_told.exchange(true)) {
    state.on_failure();
  }

  if (!state.filter.AdmitsStep(outbox, position.rank, position.step)) return;
  if (!triage.touches_accelerator() && !state.filter.selection().include_cpu &&
      (accelerator_declared || c10::is_privateuse1_backend_registered())) {
    return outbox.Count(opjudge_v1_TALLY_KIND_FILTERED, kCpuOnlyCalls);
  }
  if (!state.filter.AdmitsPlace(outbox, *op, position)) return;
  if (const char* reason = WhyNotVisible(*op, arguments)) {
    return outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, reason);
  }
  const uint64_t signature = SignatureOf(op->name, arguments);
  if (!state.filter.AdmitsSample(outbox, signature)) return;
  call.taken.emplace(*call.line, std::move(op), triage, arguments, signature, position);
  if (call.taken->is_generic()) nesting.generic = &*call.taken;
}

// Tells the enclosing generic call where this one runs.
std::unique_ptr<at::ObserverContext> OnInnerStart(const Operator& op, const Triage& triage) {
  if (triage.route != Triage::Route::kKernel || !triage.touches_accelerator()) return nullptr;
  const Provider provider = ProviderOf(op, triage.backend);
  if (provider == Provider::kGeneric) return nullptr;
  auto call = std::make_unique<OpenCall>();
  std::exchange(nesting.generic, nullptr)->NoteInner(provider);
  return call;
}

std::unique_ptr<at::ObserverContext> OnStart(const at::RecordFunction& event) {
  // A kernel's helper threads know nothing of the call that they work for.
  if ((nesting.in_kernel && nesting.generic == nullptr) || at::in_parallel_region()) return nullptr;
  std::shared_ptr<State> state = CurrentState();
  if (state == nullptr) return nullptr;
  Session& session = *state->session;
  const std::optional<c10::OperatorName> name = event.operator_name();
  if (!name) {
    if (std::string_view(event.name()).starts_with(kCompiledRange)) CountRegion("compiled regions");
    return TrackRange(state->session, event);
  }
  std::shared_ptr<const Operator> op = FindOperator(*name);
  if (op == nullptr) return nullptr;

  // A boxed call passes the whole stack, which ends in its arguments.
  const auto stack = event.inputs();
  const auto arguments = stack.slice(stack.size() - op->handle.schema().arguments().size());
  const Triage triage = TriageCall(*op, arguments);
  if (nesting.in_kernel) return OnInnerStart(*op, triage);
  if (triage.route == Triage::Route::kIgnore && !triage.differentiated) return nullptr;

  auto call = std::make_unique<OpenCall>();
  if (!nesting.position) nesting.position = CurrentPosition(session);
  const Position position = *nesting.position;
  if (IsCompilers(position)) return call;
  if (triage.differentiated) AttributeNextNodes(position.site);
  if (triage.route != Triage::Route::kKernel) return call;

  // The server may not know a vendor's or a user's operator, so what it calls is judged as well,
  // unless that is only a fallback's copying.
  nesting.in_kernel =
      op->kind == Operator::Kind::kCollective || op->name.starts_with("aten::") ||
      (triage.touches_accelerator() && ProviderOf(*op, triage.backend) == Provider::kFallback);
  call->state = std::move(state);
  call->line = Connect(session);
  if (call->line != nullptr) Account(*call, std::move(op), triage, arguments, position);
  if (!nesting.in_kernel) nesting.generic = nullptr;
  return call;
}

void OnEnd(const at::RecordFunction& event, at::ObserverContext* context) {
  auto* call = dynamic_cast<OpenCall*>(context);
  if (call == nullptr || call->line == nullptr) return;
  call->line->outbox.ledger().last_call().returned.store(true, std::memory_order_relaxed);
  if (call->taken) call->taken->Finish(event.outputs());
}

}  // namespace

Capture::Capture(std::shared_ptr<Session> session, Options options) {
  Filter& filter = session->FilterFor(options.selection);
  // Where most steps go unchecked, the training's own speed matters more.
  if (!filter.selection().sample && filter.selection().steps.empty()) idle_threads_.emplace();
  const Line* line = session->line_if_connected();
  state_ = std::make_shared<State>(std::move(session), filter, std::move(options.on_failure),
                                   line != nullptr ? line->outbox.ledger().failures() : 0);
  const auto lock = LockAgainstFork();
  Installed& installed = GetInstalled();
  if (installed.states.empty()) {
    installed.callback = at::addGlobalCallback(
        at::RecordFunctionCallback(OnStart, OnEnd)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION,
                     at::RecordScope::USER_SCOPE}));
  }
  installed.states.push_back(state_);
}

Capture::~Capture() {
  state_->failure_told = true;
  const auto lock = LockAgainstFork();
  auto& [states, callback] = GetInstalled();
  std::erase(states, state_);
  if (states.empty()) at::removeCallback(callback);
}

std::shared_ptr<Session> CurrentSession() {
  const std::shared_ptr<State> state = CurrentState();
  return state != nullptr ? state->session : nullptr;
}

void CountRegion(std::string_view what) {
  const std::shared_ptr<State> state = CurrentState();
  if (state == nullptr || !state->filter.Covers(Rank(), state->session->steps().step())) return;
  if (Line* line = Connect(*state->session)) line->outbox.Count(opjudge_v1_TALLY_KIND_REGION, what);
}

void SetRecordingGraph(bool recording) { recording_graph = recording; }

void DeclareAccelerator() { accelerator_declared = true; }

}  // namespace opjudge
