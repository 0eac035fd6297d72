#include "client/cpp/judge.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "client/capture/agent_process.h"
#include "client/capture/claim.h"
#include "client/capture/hook.h"
#include "client/cpp/verdict_file.h"

namespace opjudge {
namespace {

// This library is the package's lib/libopjudge.so.
std::filesystem::path Command() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&Command), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path() / "bin/opjudge";
}

std::vector<std::string> AgentCommand(const Flags& flags, const std::string& json) {
  std::vector<std::string> command = {Command(), "agent", "--json=" + json};
  for (const auto& [name, value] : flags) {
    command.push_back(
        std::string("--").append(name).append(value.empty() ? "" : "=").append(value));
  }
  return command;
}

}  // namespace

struct Judge::State {
  explicit State(const Flags& flags) : agent(AgentCommand(flags, file.path())) { file.Unlink(); }

  std::mutex mutex;  // guards `file`
  VerdictFile file;
  AgentProcess agent;
  const std::shared_ptr<Session> session = std::make_shared<Session>(agent.name(), nullptr);
};

Judge::Judge(const Flags& flags) : state_(std::make_unique<State>(flags)) {}

Judge::~Judge() { state_->session->End(); }

std::shared_ptr<void> Judge::Capture(const Flags& selection) {
  std::string lines;
  for (const auto& [name, value] : selection)
    lines.append(name).append("=").append(value).append("\n");
  return std::make_shared<opjudge::Capture>(state_->session, opjudge::Capture::Options{lines});
}

void Judge::MarkStep() {
  state_->session->steps().Mark();
  ReconsiderCapture();
}

void Judge::Wait() {
  state_->session->AwaitVerdicts([] {});
}

std::vector<Verdict> Judge::Verdicts() {
  Wait();
  const std::scoped_lock lock(state_->mutex);
  return state_->file.Read();
}

Verdict Judge::Check(const std::string& op, const std::vector<c10::IValue>& arguments,
                     const std::vector<c10::IValue>& results,
                     const std::map<std::size_t, c10::IValue>& mutated, bool allow_tf32) {
  Claim claim{.op = op, .results = results, .allow_tf32 = allow_tf32};
  for (const c10::IValue& argument : arguments) claim.arguments.push_back({.value = argument});
  for (const auto& [index, value] : mutated) {
    if (index >= arguments.size()) throw std::invalid_argument("`mutated` names no argument");
    claim.arguments[index].mutated = value;
  }
  const std::string id = SendClaim(*state_->session, claim);
  Wait();
  const std::scoped_lock lock(state_->mutex);
  const auto latest_first = std::views::reverse(state_->file.Read());
  const auto verdict = std::ranges::find(latest_first, id, &Verdict::id);
  if (verdict == latest_first.end()) throw std::runtime_error("the agent has lost a verdict");
  return *verdict;
}

const std::string& Judge::run_id() const { return state_->agent.run(); }

}  // namespace opjudge
