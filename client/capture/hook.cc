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
#include "client/capture/snapshot.h"
#include "client/capture/tracker.h"
#include "client/capture/triage.h"

namespace opjudge {
namespace {

struct Installed {
  std::vector<std::shared_ptr<Session>> sessions;
  at::CallbackHandle callback = at::INVALID_CALLBACK_HANDLE;
};

// Needs LockAgainstFork.
Installed& GetInstalled() {
  static auto* const kInstalled = new Installed;
  return *kInstalled;
}

std::shared_ptr<Session> CurrentSession() {
  const auto lock = LockAgainstFork();
  const auto& sessions = GetInstalled().sessions;
  return sessions.empty() ? nullptr : sessions.back();
}

// What an enclosing call passes on to those inside it.
struct Nesting {
  // Where the outermost call was made. Deeper down, the stack may show a dispatch mode's code.
  std::optional<Position> position;
  // Calls that a kernel makes are its own business.
  bool in_kernel = false;
};
thread_local constinit Nesting nesting;

// An operator call from its start to its end.
class OpenCall final : public at::ObserverContext {
 public:
  OpenCall() : outer_(nesting) {}
  ~OpenCall() override { nesting = outer_; }

  void Take(std::shared_ptr<Outbox> outbox, std::shared_ptr<const Operator> op,
            c10::ArrayRef<const c10::IValue> arguments, const Position& position) {
    outbox_ = std::move(outbox);
    op_ = std::move(op);
    Attempt([&] {
      Snapshot& snapshot = snapshot_.emplace(outbox_, op_->name, op_->schema, position);
      const std::vector<c10::Argument>& formals = op_->handle.schema().arguments();
      for (std::size_t index = 0; index < formals.size(); ++index) {
        snapshot.AddArgument(formals[index].name(), arguments[index],
                             formals[index].real_type().get());
      }
      snapshot.CopyTensors();
      for (const std::size_t index : op_->mutated) mutated_.push_back(arguments[index]);
    });
  }

  void Finish(c10::ArrayRef<c10::IValue> stack) {
    // A call that throws has no result to judge. Checkpointing stops its recomputation that way.
    if (!snapshot_ || std::uncaught_exceptions() > exceptions_) return;
    Attempt([&] {
      const std::size_t returns = op_->handle.schema().returns().size();
      for (const c10::IValue& result : stack.slice(stack.size() - returns)) {
        snapshot_->AddResult(result);
      }
      for (std::size_t index = 0; index < mutated_.size(); ++index) {
        snapshot_->SetMutated(op_->mutated[index], mutated_[index]);
      }
      snapshot_->CopyTensors();
      snapshot_->Send(/*urgent=*/false);
    });
  }

 private:
  void Attempt(const auto& work) {
    try {
      if (!outbox_->abandoned()) return work();
      outbox_->CountLost(outbox_->ledger().reason());
    } catch (const EncodeError&) {
    } catch (const std::exception& error) {
      outbox_->CountLost(error.what());
    }
    snapshot_.reset();
  }

  const Nesting outer_;
  const int exceptions_ = std::uncaught_exceptions();
  std::shared_ptr<Outbox> outbox_;
  std::shared_ptr<const Operator> op_;
  std::optional<Snapshot> snapshot_;
  std::vector<c10::IValue> mutated_;
};

// Null, after one warning, if this process cannot reach the agent.
std::shared_ptr<Outbox> Connect(Session& session) {
  try {
    return session.outbox();
  } catch (const std::exception& error) {
    static std::atomic<bool> warned = false;
    if (!warned.exchange(true)) {
      std::fprintf(stderr, "opjudge: this process is not checked: %s\n", error.what());
    }
    return nullptr;
  }
}

std::unique_ptr<at::ObserverContext> OnStart(const at::RecordFunction& event) {
  // A kernel's helper threads know nothing of the call that they work for.
  if (nesting.in_kernel || at::in_parallel_region()) return nullptr;
  const std::shared_ptr<Session> session = CurrentSession();
  if (session == nullptr) return nullptr;
  const std::optional<c10::OperatorName> name = event.operator_name();
  if (!name) return TrackRange(session, event);
  std::shared_ptr<const Operator> op = FindOperator(*name);
  if (op == nullptr) return nullptr;

  // A boxed call passes the whole stack, which ends in its arguments.
  const auto stack = event.inputs();
  const auto arguments = stack.slice(stack.size() - op->handle.schema().arguments().size());
  const Triage triage = TriageCall(*op, arguments);
  if (triage.route == Triage::Route::kIgnore && !triage.differentiated) return nullptr;

  auto call = std::make_unique<OpenCall>();
  if (!nesting.position) nesting.position = CurrentPosition(*session);
  const Position position = *nesting.position;
  if (triage.differentiated) AttributeNextNodes(position.site);
  if (triage.route != Triage::Route::kKernel) return call;

  // The server may not know a vendor's or a user's operator, so what it calls is judged as well.
  nesting.in_kernel = op->kind == Operator::Kind::kCollective || op->name.starts_with("aten::");
  if (op->kind == Operator::Kind::kCollective) return call;
  if (auto outbox = Connect(*session)) {
    call->Take(std::move(outbox), std::move(op), arguments, position);
  }
  return call;
}

void OnEnd(const at::RecordFunction& event, at::ObserverContext* context) {
  if (auto* call = dynamic_cast<OpenCall*>(context)) call->Finish(event.outputs());
}

}  // namespace

Capture::Capture(std::shared_ptr<Session> session) : session_(std::move(session)) {
  const auto lock = LockAgainstFork();
  Installed& installed = GetInstalled();
  if (installed.sessions.empty()) {
    installed.callback = at::addGlobalCallback(
        at::RecordFunctionCallback(OnStart, OnEnd)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION,
                     at::RecordScope::USER_SCOPE}));
  }
  installed.sessions.push_back(session_);
}

Capture::~Capture() {
  const auto lock = LockAgainstFork();
  auto& [sessions, callback] = GetInstalled();
  sessions.erase(std::ranges::find(sessions.rbegin(), sessions.rend(), session_).base() - 1);
  if (sessions.empty()) at::removeCallback(callback);
}

}  // namespace opjudge
