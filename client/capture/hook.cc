#include "client/capture/hook.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <optional>
#include <utility>

#include "client/capture/fork.h"
#include "client/capture/gate.h"
#include "client/capture/operators.h"
#include "client/capture/rerunner.h"
#include "client/capture/substitution.h"
#include "client/capture/taken_call.h"
#include "client/capture/tracker.h"
#include "client/capture/triage.h"
#include "common/aten/for_each_tensor.h"
#include "common/left_out_steps.h"
#include "common/loss_scaling.h"

namespace opjudge {

namespace {

// The profiler ranges that Dynamo opens around compiled code.
constexpr std::string_view kCompiledRange = "Torch-Compiled Region";

constinit std::atomic<bool> recording_graph = false;
constinit std::atomic<bool> accelerator_declared = false;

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
  std::shared_ptr<CaptureState> state;  // keeps the line alive
  Line* line = nullptr;
  std::optional<TakenCall> taken;
  std::optional<SavingInPlace> saving;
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

void NoteBeginning(Ledger& ledger, std::string_view op, const Position& position) {
  const auto lock = LockAgainstFork();
  Ledger::LastCall& last = ledger.last_call();
  last.op.Set(op);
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
  const char* reason = nullptr;
  for (const c10::IValue& argument : arguments) {
    ForEachTensor(argument, [&](const at::Tensor& tensor) {
      if (reason == nullptr) reason = WhyUnreadable(tensor);
    });
  }
  return reason;
}

// Reads the stack, unless an enclosing call has.
const Position& Locate(Session& session, const Position& rough) {
  if (!nesting.position) {
    nesting.position = CurrentPosition(session);
    nesting.position->step = rough.step;  // another thread may have ended it since
  }
  return *nesting.position;
}

// The server has a reference for nearly all of PyTorch's own operators, and that tells more than
// any rerun but a repeated one. Its random ones have tests of their own.
opjudge_v1_SelfCheckMode SelfCheckOf(const Selection& selection, const Operator& op) {
  const bool is_repeat = selection.self_check == opjudge_v1_SELF_CHECK_MODE_REPEAT;
  const bool wanted =
      !op.is_aten || (!op.is_tagged_random && (is_repeat || !selection.ops.empty()));
  return wanted ? selection.self_check : opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED;
}

// Empty if the call is not to be taken. It is then counted, unless it is the compiler's.
std::optional<TakenCall::Treatment> Choose(const OpenCall& call, const Operator& op,
                                           const Triage& triage,
                                           c10::ArrayRef<const c10::IValue> arguments,
                                           const Position& position) {
  Filter& filter = call.state->filter;
  Outbox& outbox = call.line->outbox;
  const bool cpu_only = !triage.touches_accelerator() &&
                        (accelerator_declared || c10::is_privateuse1_backend_registered());
  if (!filter.AdmitsDevice(outbox, cpu_only)) return std::nullopt;
  const bool fixes = filter.Fixes(outbox, op);
  if (!filter.AdmitsPlace(outbox, op, position, fixes)) return std::nullopt;
  const char* invisible = WhyNotVisible(op, arguments);
  const uint64_t signature = invisible == nullptr ? SignatureOf(op.name, arguments) : 0;
  if (invisible == nullptr && !fixes && !filter.SampleHasRoom(outbox, signature))
    return std::nullopt;
  if (IsCompilers(Locate(*call.state->session, position))) return std::nullopt;
  if (invisible != nullptr) {
    outbox.Count(opjudge_v1_TALLY_KIND_NOT_VISIBLE, invisible);
    if (fixes) outbox.Count(opjudge_v1_TALLY_KIND_NOT_REPLACEABLE, op.name);
    return std::nullopt;
  }
  if (!fixes && !filter.AdmitsSample(outbox, signature)) return std::nullopt;
  const Selection& selection = filter.selection();
  return {{signature, selection.overflow_only, fixes, SelfCheckOf(selection, op)}};
}

// Puts a call that goes to a kernel into exactly one place: a tally, or `call.taken`.
void Account(OpenCall& call, std::shared_ptr<const Operator> op, const Triage& triage,
             c10::ArrayRef<const c10::IValue> arguments, const Position& position) {
  CaptureState& state = *call.state;
  Ledger& ledger = call.line->outbox.ledger();
  if (state.on_failure && ledger.failures() > state.earlier_failures &&
      !state.failure_told.exchange(true)) {
    state.on_failure();
  }
  if (!state.filter.AdmitsStep(call.line->outbox, position.rank, position.step)) {
    NoteBeginning(ledger, kUnwatchedCall, {.rank = position.rank, .step = position.step});
    AttributeNextNodes(nullptr);
    return CloseGate(state, position);
  }
  if (IsLossScaling(op->name)) call.line->outbox.Count(opjudge_v1_TALLY_KIND_LOSS_SCALING, "");
  Rerunner::NoteCall(*op, arguments);
  const std::optional<TakenCall::Treatment> treatment =
      Choose(call, *op, triage, arguments, position);
  NoteBeginning(ledger, op->name, nesting.position.value_or(position));
  if (!treatment) return;
  call.taken.emplace(*call.line, state.session->locator(), std::move(op), triage, arguments,
                     *treatment, Locate(*state.session, position));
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

bool IsKernelsOwnBusiness() {
  // A kernel's helper threads know nothing of the call that they work for.
  return (nesting.in_kernel && nesting.generic == nullptr) || at::in_parallel_region();
}

std::unique_ptr<at::ObserverContext> OnRange(const at::RecordFunction& event) {
  if (IsKernelsOwnBusiness()) return nullptr;
  const std::shared_ptr<CaptureState> state = CurrentCapture();
  if (state == nullptr) return nullptr;
  if (std::string_view(event.name()).starts_with(kCompiledRange)) CountRegion("compiled regions");
  return TrackRange(state->session, event);
}

// Returns an OpenCall or null.
std::unique_ptr<at::ObserverContext> OnCall(const at::RecordFunction& event) {
  if (IsKernelsOwnBusiness()) return nullptr;
  std::shared_ptr<const Operator> op = FindOperator(event);
  if (op == nullptr) {
    OnRange(event);
    return nullptr;
  }

  // A boxed call passes the whole stack, which ends in its arguments.
  const auto stack = event.inputs();
  const auto arguments = stack.slice(stack.size() - op->handle.schema().arguments().size());
  const Triage triage = TriageCall(*op, arguments);
  if (nesting.in_kernel) return OnInnerStart(*op, triage);
  if (triage.route == Triage::Route::kIgnore && !triage.differentiated) return nullptr;

  std::shared_ptr<CaptureState> state = CurrentCapture();
  if (state == nullptr) return nullptr;
  Session& session = *state->session;

  auto call = std::make_unique<OpenCall>();
  Position position = nesting.position ? *nesting.position : RoughPosition(session);
  // Python code that runs inside the call would hide its site from those that it makes.
  const bool may_run_python = triage.rewritten || !op->is_aten;
  const bool is_chosen = state->filter.Covers(position.rank, position.step);
  if (is_chosen &&
      (may_run_python || state->filter.NeedsSite(position.phase, triage.differentiated))) {
    position = Locate(session, position);
  }
  if (IsCompilers(position)) return call;
  if (triage.differentiated) AttributeNextNodes(position.site);
  // In other steps the gate hides a checkpoint's recomputation, which must save as its forward did.
  if (is_chosen && triage.differentiated && state->filter.MayFix(*op)) call->saving.emplace();
  if (triage.route != Triage::Route::kKernel) return call;

  // The server may not know a vendor's or a user's operator, so what it calls is judged as well,
  // unless that is only a fallback's copying.
  nesting.in_kernel =
      op->kind == Operator::Kind::kCollective || op->is_aten ||
      (triage.touches_accelerator() && ProviderOf(*op, triage.backend) == Provider::kFallback);
  call->state = std::move(state);
  call->line = Connect(session);
  if (call->line != nullptr) Account(*call, std::move(op), triage, arguments, position);
  if (!nesting.in_kernel) nesting.generic = nullptr;
  return call;
}

void OnReturn(const at::RecordFunction& event, at::ObserverContext* context) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast)
  auto* call = static_cast<OpenCall*>(context);
  if (call == nullptr || call->line == nullptr) return;
  call->line->outbox.ledger().last_call().returned.store(true, std::memory_order_relaxed);
  if (call->taken) call->taken->Finish(event.outputs());
}

}  // namespace

Capture::Capture(std::shared_ptr<Session> session, Options options) {
  Filter& filter = session->FilterFor(options.selection);
  // Where most calls go unchecked, the training's own speed matters more.
  const Selection& chosen = filter.selection();
  if (!chosen.sample && !chosen.overflow_only && chosen.steps.empty() && chosen.ranks.empty() &&
      chosen.ops.empty()) {
    idle_threads_.emplace();
  }
  const Line* line = session->line_if_connected();
  state_ = std::make_shared<CaptureState>(std::move(session), filter, std::move(options.on_failure),
                                          line != nullptr ? line->outbox.ledger().failures() : 0);
  AddCapture(state_, {OnCall, OnReturn, OnRange});
}

Capture::~Capture() {
  state_->failure_told = true;
  AttributeNextNodes(nullptr);
  RemoveCapture(state_);
}

void ReconsiderCapture() { UpdateGate(); }

std::shared_ptr<Session> CurrentSession() {
  const std::shared_ptr<CaptureState> state = CurrentCapture();
  return state != nullptr ? state->session : nullptr;
}

void CountRegion(std::string_view what) {
  const std::shared_ptr<CaptureState> state = CurrentCapture();
  if (state == nullptr || !state->filter.Covers(Rank(), state->session->steps().step())) return;
  if (Line* line = Connect(*state->session)) line->outbox.Count(opjudge_v1_TALLY_KIND_REGION, what);
}

void SetRecordingGraph(bool recording) { recording_graph = recording; }

void DeclareAccelerator() { accelerator_declared = true; }

}  // namespace opjudge
